"""Uploads, and who can see them."""

import secrets
import zlib
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from cseval.core.model_spec import compute_fingerprint
from cseval.core.reply import Reply
from cseval.leaderboard.datasets import DatasetRepository
from cseval.leaderboard.schemas import Account, ApiError, Entry, Figure, HostedSet, Scorecard
from cseval.leaderboard.store import LeaderboardStore, get_timestamp
from cseval.leaderboard.submission_scoring import (
    MAX_EMPTY_FRACTION,
    encode_scores,
    read_upload,
    score_upload,
)
from cseval.leaderboard.submitters import validate_name, validate_text

MAX_NOTES_CHARS = 500
_PUBLIC_CONDITION = "published AND NOT hidden AND scores IS NOT NULL"
# Entries are never deleted, so their count is the quota used.
_QUOTA_QUERY = """
    SELECT quota, (SELECT count(*) FROM entries WHERE submitter = ?1 AND set_name = ?2)
    FROM submitters WHERE name = ?1 AND token_hash NOT NULL
"""
_DUPLICATE_QUERY = """
    SELECT id FROM entries JOIN uploads ON entry = id
    WHERE submitter = ? AND set_name = ? AND digest = ?
"""
# A publication number is assigned once, in the statement that discloses the holdout score.
_PUBLISH_STATEMENT = """
    UPDATE entries SET published = 1, restorable = 0, publication = coalesce(publication, (
        SELECT (
            SELECT count(other.publication) + 1
            FROM sets AS related JOIN entries AS other ON other.set_name = related.name
            WHERE other.submitter = entries.submitter AND related.holdout_group = own.holdout_group
        ) FROM sets AS own WHERE own.name = entries.set_name AND own.holdout_size
    )) WHERE id = ?
"""
_WITHDRAW_STATEMENT = """
    UPDATE entries SET published = 0, restorable = (SELECT retired FROM sets WHERE name = set_name)
    WHERE id = ? AND published
"""
# The same for an entry that is someone else's as for one that does not exist.
_NOT_FOUND_MESSAGE = "There is no such entry, or it is private."


class EntryRepository:
    def __init__(self, store: LeaderboardStore, sets: DatasetRepository) -> None:
        self._store, self._sets = store, sets
        # Set by a server that has no judge.
        self.lacks_judge = False

    def submit(
        self,
        submitter: str,
        set_name: str,
        file: bytes,
        name: str,
        notes: str = "",
        *,
        partial: bool = False,
        max_empty_fraction: float = MAX_EMPTY_FRACTION,
    ) -> Entry:
        """Grade what needs no checker or judge, and store it.

        A refused file costs no upload. Nor do answers sent before, which return their entry.
        """
        name, notes = validate_name(name), validate_text(notes, "notes", MAX_NOTES_CHARS)
        hosted, hosted_questions = (
            self._require_open_set(set_name),
            self._sets.get_questions(set_name),
        )
        replies = read_upload(
            hosted_questions, file, partial=partial, max_empty_fraction=max_empty_fraction
        )
        digest = compute_fingerprint({question: reply.text for question, reply in replies.items()})
        if isinstance(existing := self._check_upload_allowed(submitter, set_name, digest), Entry):
            return existing
        correctness, jobs = score_upload(hosted_questions, replies)
        scores = (
            (None, None) if jobs else encode_scores(hosted_questions, correctness, hosted.slices)
        )
        entry, compressed = secrets.token_hex(16), zlib.compress(file, 1)
        with self._store.open_transaction() as db:
            # Checked again inside the transaction, to exclude concurrent uploads.
            if isinstance(
                attempt := self._check_upload_allowed(submitter, set_name, digest), Entry
            ):
                return attempt
            db.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0, NULL, ?, ?, NULL, 0)",
                (
                    entry,
                    set_name,
                    submitter,
                    attempt,
                    name,
                    notes,
                    get_timestamp(),
                    len(replies),
                    *scores,
                ),
            )
            db.execute(
                "INSERT INTO uploads VALUES (?, ?, ?, ?)", (entry, digest, correctness, compressed)
            )
            db.executemany(
                "INSERT INTO tasks VALUES (?, ?, ?, 0, ?)", ((entry, *job) for job in jobs)
            )
        return self.get(entry, submitter)

    def get(self, entry: str, viewer: str | None = None) -> Entry:
        for record in self._select_entries(
            f"id = ? AND (submitter = ? OR {_PUBLIC_CONDITION})", entry, viewer
        ):
            return record
        raise ApiError(404, _NOT_FOUND_MESSAGE)

    def all(self) -> list[Entry]:
        return self._select_entries("1")

    def list_public(self, set_name: str) -> list[Entry]:
        return self._select_entries(f"set_name = ? AND {_PUBLIC_CONDITION}", set_name)

    def get_account(self, submitter: str) -> Account:
        remaining_uploads = {
            hosted.name: max(0, quota - upload_count)
            for hosted in self._sets.all()
            if not hosted.retired
            for quota, upload_count in self._store.fetch_rows(_QUOTA_QUERY, submitter, hosted.name)
        }
        return Account(
            submitter, remaining_uploads, self._select_entries("submitter = ?", submitter)[::-1]
        )

    def publish(self, entry: str, owner: str) -> Entry:
        """One that is still being graded appears when it is done."""
        if (record := self._require_owner(entry, owner)).hidden:
            raise ApiError(403, "The operator has hidden this entry, so it can't be published.")
        if not record.restorable:
            self._require_open_set(record.set)
        self._store.execute_write(_PUBLISH_STATEMENT, entry)
        return self.get(entry, owner)

    def withdraw(self, entry: str, owner: str) -> Entry:
        """Make it private again. On a retired set too, `publish` undoes this."""
        self._require_owner(entry, owner)
        self._store.execute_write(_WITHDRAW_STATEMENT, entry)
        return self.get(entry, owner)

    def rename(self, entry: str, owner: str, name: str) -> Entry:
        self._require_owner(entry, owner)
        query = "UPDATE entries SET name = ? WHERE id = ?"
        self._store.execute_write(query, validate_name(name), entry)
        return self.get(entry, owner)

    def hide(self, entry: str, *, undo: bool = False) -> None:
        """Keep it off the board, whatever its owner does."""
        if not self._store.execute_write(
            "UPDATE entries SET hidden = ? WHERE id = ?", not undo, entry
        ):
            raise ApiError(404, f"No entry has the id {entry!r}. `cseval board list` shows ids.")

    def file(self, entry: str) -> bytes:
        """The upload as it came."""
        for (compressed,) in self._store.fetch_rows(
            "SELECT file FROM uploads WHERE entry = ?", entry
        ):
            return zlib.decompress(compressed)
        raise ApiError(404, _NOT_FOUND_MESSAGE)

    def read_replies(self, entry: str) -> dict[str, Reply]:
        """The answers of a stored upload that are not empty, by question id."""
        [record] = self._select_entries("id = ?", entry)
        hosted_questions = self._sets.get_questions(record.set)
        return read_upload(hosted_questions, self.file(entry), partial=True, max_empty_fraction=1)

    def _check_upload_allowed(self, submitter: str, set_name: str, digest: str) -> Entry | int:
        """The existing entry with this `digest`, or else the next attempt number within quota."""
        self._require_open_set(set_name)
        # Counted first: an entry that uses up the quota in between is then found below.
        for quota, upload_count in self._store.fetch_rows(_QUOTA_QUERY, submitter, set_name):
            for (entry,) in self._store.fetch_rows(_DUPLICATE_QUERY, submitter, set_name, digest):
                return replace(self.get(entry, submitter), repeated=True)
            if upload_count >= quota:
                raise ApiError(429, f"The quota is used up: {quota:,} uploads to {set_name}.")
            return int(upload_count) + 1
        # The token may have been revoked while the upload was in progress.
        raise ApiError(401, "The token is unknown or revoked.")

    def _require_owner(self, entry: str, owner: str) -> Entry:
        if (record := self.get(entry, owner)).submitter != owner:
            raise ApiError(403, "Only the submitter of an entry can change it.")
        return record

    def _require_open_set(self, name: str) -> HostedSet:
        if (hosted := self._sets.get(name)).retired:
            raise ApiError(409, f"The set {name} is retired, and takes no more entries.")
        return hosted

    def _select_entries(self, where: str, *values: object) -> list[Entry]:
        rows = self._store.fetch_rows(
            f"SELECT * FROM entries WHERE {where} ORDER BY rowid", *values
        )
        return [
            replace(entry, lacks_judge=True) if self._is_waiting_for_judge(entry) else entry
            for entry in map(_decode_entry, rows)
        ]

    def _is_waiting_for_judge(self, entry: Entry) -> bool:
        query = "SELECT 1 FROM tasks WHERE grader = 'judge' AND entry = ? AND due NOT NULL LIMIT 1"
        return (
            self.lacks_judge and not entry.scores and bool(self._store.fetch_rows(query, entry.id))
        )


# So that publishing one entry does not mean decoding all the others again.
@lru_cache(maxsize=4096)
def _decode_entry(row: tuple[Any, ...]) -> Entry:
    entry, set_name, submitter, attempt, name, notes = row[:6]
    submitted, answered, published, hidden, judge, scores = row[6:12]
    holdout, publication, restorable = row[12:]
    scorecard = msgspec.json.decode(scores, type=Scorecard) if scores else None
    submitted_at = datetime.fromisoformat(submitted)
    identity_fields = (entry, set_name, submitter, attempt, name, notes, submitted_at)
    return Entry(
        *(*identity_fields, answered, bool(published), bool(hidden), judge, scorecard),
        holdout=msgspec.json.decode(holdout, type=Figure) if holdout and publication else None,
        publication=publication,
        restorable=bool(restorable),
    )
