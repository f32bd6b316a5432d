"""The authoring pipeline's append-only store. Several commands can use it concurrently."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from cseval.authoring.consensus import collect_votes, select_active_decisions, settles_dispute
from cseval.authoring.draft_status import Standing, compute_standing, find_retired_ids
from cseval.authoring.records import CrosscheckResult, Decision, Draft, Note, ReleaseRecord
from cseval.authoring.workspace_schema import MIGRATIONS
from cseval.core.question import Question
from cseval.core.reply import Reply
from cseval.core.taxonomy import CATEGORIES
from cseval.errors import InputError
from cseval.utils.files import compute_mode, expand_user_path
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.sqlite import (
    apply_migrations,
    begin_transaction,
    connect_database,
    create_private_file,
    enable_wal,
    translate_sqlite_errors,
)
from cseval.utils.text import clip_text

DirectoryPath = str | PathLike[str]
Record = TypeVar("Record")

DEFAULT_WORKSPACE = "workspace"
FILE_NAME = "workspace.sqlite"
_DRAFT_TABLES = ("drafts", "checks", "decisions", "notes")

_encode = msgspec.json.Encoder().encode


class StaleDecisionError(InputError):
    """The question has been edited or disputed since the reviewer saw it."""


def require_current_question(standing: Standing, seen_hash: str) -> Question:
    """The draft's question, if its hash still equals `seen_hash`."""
    if standing.question is None:
        raise InputError(f"Draft {standing.draft.id} holds no question to decide on.")
    if standing.wording != seen_hash:
        raise StaleDecisionError("Someone has edited this question since. Read it again.")
    return standing.question


class Workspace:
    """For one thread at a time. Opening one is cheap."""

    def __init__(self, directory: Path, db: sqlite3.Connection) -> None:
        self.directory = directory
        self._db = db

    def read_standings(self, draft_ids: Iterable[str] | None = None) -> list[Standing]:
        """These drafts, or every draft, oldest first."""
        if draft_ids is None:
            return self._query_standings("")
        where = "WHERE draft IN (SELECT value FROM json_each(?))"
        return self._query_standings(where, _encode(list(draft_ids)).decode())

    def read_revision(self) -> dict[str, int]:
        """The last row number of each table. The tables are append-only, so any write raises it."""
        tables = (*_DRAFT_TABLES, "releases")
        columns = ", ".join(f"(SELECT coalesce(max(number), 0) FROM {table})" for table in tables)
        return dict(zip(tables, self._db.execute(f"SELECT {columns}").fetchone(), strict=True))

    def read_changed_standings(self, revision: Mapping[str, int]) -> list[Standing]:
        """Drafts with a record added after `revision`, or every draft if that is empty."""
        if not revision:
            return self.read_standings()
        query = " UNION ALL ".join(
            f"SELECT draft FROM {table} WHERE number > ?" for table in _DRAFT_TABLES
        )
        rows = self._db.execute(query, [revision[table] for table in _DRAFT_TABLES])
        return self.read_standings({draft_id for (draft_id,) in rows})

    def read_unretired(self) -> list[Standing]:
        """Drafts that are eligible for a future release, oldest first."""
        standings = self.read_standings()
        retired = find_retired_ids(standings, self.read_releases())
        return [standing for standing in standings if standing.draft.id not in retired]

    def read_standing(self, draft: str) -> Standing:
        if matches := self._query_standings("WHERE draft = ?", draft):
            return matches[0]
        raise InputError(f"{self.directory} has no draft {clip_text(draft)!r}.")

    def add_decision(self, decision: Decision, seen_decision_count: int = 0) -> Standing:
        """Store a decision, unless `decision.seen` differs from the current question hash.

        In a dispute, `seen_decision_count` must equal the number of stored decisions.
        """
        with begin_transaction(self._db):
            current = self.read_standing(decision.draft)
            require_current_question(current, decision.seen)
            if decision.action == "undo":
                if all(d.who != decision.who for d in select_active_decisions(current.decisions)):
                    raise InputError(f"{decision.who} has no decision on {decision.draft} to undo.")
            elif current.state == "disputed":
                if seen_decision_count != len(current.decisions):
                    raise StaleDecisionError(
                        "Reviewers now disagree on this question. Read both sides."
                    )
                votes = collect_votes(current.draft, current.decisions)
                if decision.question and settles_dispute(votes, decision.who, decision.question):
                    decision = replace(decision, settles=True)
            self._append_records("decisions", [decision])
            # A note that has become part of the decision is cleared. Any other is kept.
            if decision.note and current.get_note(decision.who).strip() == decision.note:
                self._append_records(
                    "notes", [Note(draft=decision.draft, who=decision.who, text="")]
                )
            return self.read_standing(decision.draft)

    def add_note(self, note: Note, previous_text: str = "") -> Note:
        """Replace `previous_text`. Text that another client has stored since is kept in front."""
        with begin_transaction(self._db):
            stored_text = self.read_standing(note.draft).get_note(note.who)
            if stored_text != previous_text and stored_text not in note.text:
                note = replace(note, text=f"{stored_text}\n{note.text}".rstrip())
            self._append_records("notes", [note])
        return note

    def add_checks(self, checks: Iterable[CrosscheckResult]) -> None:
        with begin_transaction(self._db):
            self._append_records("checks", checks)

    def add_drafts(self, drafts: Mapping[str, Draft]) -> None:
        """`drafts` is keyed by request id. A request that already has a draft is skipped."""
        with begin_transaction(self._db):
            self._db.executemany(
                "INSERT INTO drafts (draft, request, body) VALUES (?, ?, CAST(? AS TEXT)) "
                "ON CONFLICT (request) DO NOTHING",
                ((draft.id, request, _encode(draft)) for request, draft in drafts.items()),
            )

    def read_draft_ids(self) -> dict[str, str]:
        """The id of the draft that each request has led to."""
        return dict(self._db.execute("SELECT request, draft FROM drafts"))

    def read_custom_categories(self) -> set[str]:
        """Categories of drafts or their parents that are not in the taxonomy."""
        rows = self._db.execute(
            "SELECT DISTINCT json_extract(body, '$.question.category'), "
            "json_extract(body, '$.parent.category') FROM drafts"
        )
        return {name for row in rows for name in row if name} - CATEGORIES.keys()

    def warn_if_shared(self, data: object, notice: Callable[[str], None]) -> None:
        """Warn if the owner has shared the database with users who cannot read the file `data`."""
        if isinstance(data, str | PathLike):
            path = self.directory / FILE_NAME
            if path.stat().st_mode & 0o044 & ~compute_mode(path, [expand_user_path(data)]):
                notice(
                    f"{path} is shared with users who cannot read {data}, and will hold its keys. "
                    f"To make it private: chmod 600 {path}"
                )

    def read_reply(self, request: str) -> Reply | None:
        matches = self._read_records(Reply, "SELECT body FROM replies WHERE request = ?", request)
        return matches[0] if matches else None

    def add_reply(self, request: str, reply: Reply) -> None:
        statement = "INSERT OR IGNORE INTO replies VALUES (?, CAST(? AS TEXT))"
        self._db.execute(statement, (request, _encode(reply)))

    def open_round(self, job: str, max_attempts: int) -> tuple[int, int]:
        """This job's unfinished round or a new one: its number, and how many drafts preceded it."""
        select_query = (
            "SELECT number, basis FROM rounds WHERE job = ? AND NOT finished AND setbacks < ?"
        )
        with begin_transaction(self._db):
            if not self._db.execute(select_query, (job, max_attempts)).fetchone():
                insert_query = "INSERT INTO rounds (job, basis) SELECT ?, count(*) FROM drafts"
                self._db.execute(insert_query, (job,))
            number, initial_draft_count = self._db.execute(
                select_query, (job, max_attempts)
            ).fetchone()
        return number, initial_draft_count

    def close_round(self, number: int, *, finished: bool) -> None:
        statement = "UPDATE rounds SET finished = ?, setbacks = setbacks + ? WHERE number = ?"
        self._db.execute(statement, (finished, not finished, number))

    def read_releases(self) -> list[ReleaseRecord]:
        return self._read_records(ReleaseRecord, "SELECT body FROM releases ORDER BY number")

    def add_release(self, record: ReleaseRecord) -> None:
        self._db.execute("INSERT INTO releases (body) VALUES (CAST(? AS TEXT))", (_encode(record),))

    @contextmanager
    def acquire_lock(self, name: str, busy_message: str | None = None) -> Iterator[None]:
        """An inter-process lock. It blocks, or raises `busy_message` if that is given."""
        try:
            file_lock = FileLock(self.directory / ".locks" / name).acquire(
                blocking=busy_message is None
            )
        except Timeout:
            raise InputError(busy_message) from None
        with file_lock:
            yield

    def _append_records(
        self, table: str, records: Iterable[CrosscheckResult | Decision | Note]
    ) -> None:
        self._db.executemany(
            f"INSERT INTO {table} (draft, body) VALUES (?, CAST(? AS TEXT))",
            ((record.draft, _encode(record)) for record in records),
        )

    def _read_records(self, shape: type[Record], query: str, *values: str) -> list[Record]:
        return [
            msgspec.json.decode(body, type=shape) for (body,) in self._db.execute(query, values)
        ]

    def _query_standings(self, where: str, *values: str) -> list[Standing]:
        def read_table(table: str, shape: type[Record]) -> list[Record]:
            return self._read_records(
                shape, f"SELECT body FROM {table} {where} ORDER BY number", *values
            )

        checks, decisions, notes = defaultdict(list), defaultdict(list), defaultdict(list)
        with disable_gc():
            drafts = read_table("drafts", Draft)
            for check in read_table("checks", CrosscheckResult):
                checks[check.draft].append(check)
            for decision in read_table("decisions", Decision):
                decisions[decision.draft].append(decision)
            for note in read_table("notes", Note):
                notes[note.draft].append(note)
            return [
                compute_standing(draft, checks[draft.id], decisions[draft.id], notes[draft.id])
                for draft in drafts
            ]


@contextmanager
def open_workspace(
    workspace: DirectoryPath = DEFAULT_WORKSPACE, *, create: bool = False
) -> Iterator[Workspace]:
    directory = expand_user_path(workspace)
    path = directory / FILE_NAME
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. --workspace takes a directory.")
    if create:
        create_private_file(path)
    elif not path.is_file():
        raise InputError(
            f"{directory} is not a workspace. Name one with --workspace, or start one with "
            "cseval author, cseval refresh or cseval crosscheck --data."
        )
    with translate_sqlite_errors(path), closing(connect_database(path)) as db:
        apply_migrations(db, path, MIGRATIONS)
        enable_wal(db)
        db.execute("PRAGMA synchronous = NORMAL")
        yield Workspace(directory, db)
