"""The versions of a benchmark that a board hosts. Once added, a version never changes."""

import itertools
import re
import secrets
import sqlite3
import unicodedata
from collections.abc import Callable
from datetime import datetime
from os import PathLike
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cseval.core.model_spec import compute_fingerprint
from cseval.core.question import Question
from cseval.datasets import Data, get_data_name, get_data_version, list_key_warnings, load_questions
from cseval.datasets.benchmark_detection import identify_benchmark
from cseval.datasets.registry import DATASETS
from cseval.errors import InputError
from cseval.leaderboard import leakage
from cseval.leaderboard.hosted_questions import HostedQuestions, encode_lines
from cseval.leaderboard.schemas import ApiError, HostedSet
from cseval.leaderboard.slice_suppression import describe_suppressed_slices, select_visible_slices
from cseval.leaderboard.splitting import SetSplit, split_set
from cseval.leaderboard.store import LeaderboardStore, get_timestamp
from cseval.tasks.published import load_reply_scorer
from cseval.utils.text import clip_text

GENERATED = "generated"


class RenumberedSetError(InputError):
    """The questions are hosted already, under other ids."""


class DatasetRepository:
    def __init__(self, store: LeaderboardStore) -> None:
        self._store = store
        self._question_cache: dict[str, HostedQuestions] = {}

    def all(self) -> list[HostedSet]:
        """The open ones first, and the newest first."""
        return self._select_sets("ORDER BY retired, rowid DESC")

    def get(self, name: str) -> HostedSet:
        for hosted in self._select_sets("WHERE name = ?", name):
            return hosted
        names = clip_text(", ".join(hosted.name for hosted in self.all()), 300) or "none"
        raise ApiError(404, f"This board has no set called {clip_text(name)!r}. It has: {names}.")

    def get_questions(self, name: str) -> HostedQuestions:
        if name not in self._question_cache:
            query = "SELECT lines, mask FROM questions LEFT JOIN holdouts USING (set_name)"
            [(lines, mask)] = self._store.fetch_rows(
                f"{query} WHERE set_name = ?", self.get(name).name
            )
            questions = msgspec.json.Decoder(Question).decode_lines(lines)
            self._question_cache[name] = HostedQuestions(questions, mask)
        return self._question_cache[name]

    def add(
        self,
        data: Data = GENERATED,
        *,
        name: str | None = None,
        public_keys: bool = False,
        holdout: bool = True,
        notice: Callable[[str], None] = lambda _: None,
    ) -> HostedSet:
        """Host a data set or a keyed file. If it is here already, that version is returned.

        The same questions can't have a second name, which would double each quota.
        "generated" is the open generated set, or else a new one whose seed is never stored.
        With `holdout`, a new set with hidden keys is split into feedback and holdout questions.
        """
        if name is not None and not (
            re.fullmatch(r"(?!.*_)\w[\w-]{0,59}", name) and name == name.lower()
        ):
            raise InputError(
                "--name must be 1 to 60 lowercase letters, digits and hyphens, "
                f"not {clip_text(name)!r}."
            )
        questions = [] if data == GENERATED else load_questions(data)
        if episode := next((question for question in questions if question.environment), None):
            raise InputError(
                f"{get_data_name(data)}: question {clip_text(episode.id)!r} has "
                "an `environment`. A board "
                "scores uploaded answers and cannot host agent episodes. Use `cseval run` for them."
            )
        source = _hash_questions(questions) if questions else GENERATED
        if hosted := self._find_existing_set(source, name):
            if public_keys:
                query = "UPDATE sets SET public_keys = 1 WHERE name = ?"
                self._store.execute_write(query, hosted.name)
            return self.get(hosted.name)

        warnings: list[str] = []
        if data == GENERATED:
            questions = _assign_random_ids(load_questions(GENERATED, seed=secrets.randbits(128)))
        elif all(question.answer is None for question in questions):
            raise InputError(
                f"{get_data_name(data)} has no keys, so a board can't score it. "
                "For a release, add its private file."
            )
        else:
            file = Path(data) if isinstance(data, str | PathLike) else None
            # Caches any tables that scoring needs, so that no upload has to download them.
            load_reply_scorer(identify_benchmark(questions), file)
            is_registered = isinstance(data, str) and data in DATASETS
            public_keys = public_keys or is_registered or leakage.keys_are_public(questions, file)
            warnings += list_key_warnings(questions)
            if not public_keys:
                warnings += leakage.find_leakage_warnings(questions)
                if leakage.ids_leak_targets(questions):
                    warnings.append("Its ids would give keys away, so it is served with new ones.")
                    questions = _assign_random_ids(questions)
        # The file's order may correlate with the keys.
        questions = sorted(questions, key=leakage.get_natural_sort_key)
        others = [] if public_keys or data == GENERATED else self.all()
        split = split_set(
            questions,
            {other.name: self.get_questions(other.name) for other in others},
            holdout=holdout and not public_keys,
        )
        added = HostedQuestions(questions, split.mask)
        if added.holdout and added.primary_metric and not added.holdout_metric:
            warnings.append(
                "Its holdout is ranked by accuracy, since a split has too few questions for "
                f"{added.primary_metric.headline.name}. Add more questions, or pass --no-holdout."
            )
        slices = select_visible_slices(questions, split.mask)
        for warning in [*warnings, *split.warnings, *describe_suppressed_slices(questions, slices)]:
            notice(f"{get_data_name(data)}: {warning}")

        with self._store.open_transaction() as db:
            name = _choose_name(db, name, derive_set_name(data))
            row = (name, source, len(questions), public_keys, get_timestamp())
            db.execute("INSERT INTO sets VALUES (?, ?, ?, ?, 0, ?, '', 0, NULL)", row)
            db.execute("INSERT INTO questions VALUES (?, ?)", (name, encode_lines(questions)))
            _save_split(db, name, split, slices)
        return self.get(name)

    def add_missing_holdouts(self, notice: Callable[[str], None]) -> None:
        """Split the sets that predate holdouts and have no entry. No server may be running.

        An entry's scores have disclosed something of every key, so no holdout could be trusted.
        """
        # Only a set from before holdouts has no holdout_group.
        pending = self._select_sets(
            "WHERE holdout_group IS NULL AND NOT public_keys "
            "AND name NOT IN (SELECT set_name FROM entries) ORDER BY rowid"
        )
        while pending:
            name = pending[0].name
            questions = self.get_questions(name).questions
            others = {s.name: self.get_questions(s.name) for s in self.all() if s not in pending}
            split = split_set(questions, others, holdout=True)
            with self._store.open_transaction() as db:
                _save_split(db, name, split, select_visible_slices(questions, split.mask))
            del self._question_cache[name], pending[0]
            for warning in split.warnings:
                notice(f"{name}: {warning}")

    def retire(self, name: str, *, undo: bool = False) -> None:
        """Take no more uploads. The questions and the leaderboard stay."""
        query = "UPDATE sets SET retired = ? WHERE name = ?"
        self._store.execute_write(query, not undo, self.get(name).name)

    def _find_existing_set(self, source: str, name: str | None) -> HostedSet | None:
        """Raises InputError if `source` is hosted under another name, or with other ids."""
        # Early boards stored one order-dependent hash as the source.
        for hosted in self._select_sets("WHERE source NOT LIKE '% %' AND source != ?", GENERATED):
            rehashed = _hash_questions(self.get_questions(hosted.name).questions)
            query = "UPDATE sets SET source = ? WHERE name = ?"
            self._store.execute_write(query, rehashed, hosted.name)
        identical = self._select_sets("WHERE source = ? ORDER BY retired", source)
        for hosted in identical:
            if name in (None, hosted.name) and not (source == GENERATED and hosted.retired):
                return hosted
        for hosted in self._select_sets("WHERE source LIKE ?", f"{source.split()[0]} %"):
            # A new name is how a set that has no holdout gets one.
            if name and hosted.retired and not hosted.holdout:
                continue
            if hosted in identical:
                raise InputError(
                    f"These questions are hosted already, as {hosted.name}. A set keeps its name."
                )
            raise RenumberedSetError(
                f"These questions are hosted as {hosted.name}, with other ids, as after sorting "
                "the rows. That set is unchanged, and `cseval serve` needs no --data to serve it. "
                "Run models on the board's download, which has the hosted ids."
            )
        return None

    def _select_sets(self, clause: str, *values: object) -> list[HostedSet]:
        columns = "name, size, public_keys, retired, added, slices, holdout_size"
        rows = self._store.fetch_rows(f"SELECT {columns} FROM sets {clause}", *values)
        return [
            HostedSet(
                *(name, size, bool(public), bool(retired), datetime.fromisoformat(added)),
                slices=msgspec.json.decode(slices),
                holdout=holdout_size,
            )
            for name, size, public, retired, added, slices, holdout_size in rows
        ]


def _save_split(db: sqlite3.Connection, name: str, split: SetSplit, slices: dict[str, str]) -> None:
    db.execute(
        "UPDATE sets SET slices = ?2, holdout_size = ?3, holdout_group = ?1 WHERE name = ?1",
        (name, msgspec.json.encode(slices).decode(), sum(split.mask or b"")),
    )
    if split.mask:
        db.execute("INSERT INTO holdouts VALUES (?, ?)", (name, split.mask))
    db.executemany(
        "UPDATE sets SET holdout_group = ?1 "
        "WHERE holdout_group = (SELECT holdout_group FROM sets WHERE name = ?2)",
        ((name, related) for related in split.related_sets),
    )


def _choose_name(db: sqlite3.Connection, name: str | None, stem: str) -> str:
    existing_names = {candidate for (candidate,) in db.execute("SELECT name FROM sets")}
    if name in existing_names:
        raise InputError(f"Other questions are hosted as {name}. Choose another name.")
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    return name or next(candidate for candidate in names if candidate not in existing_names)


def _hash_questions(questions: list[Question]) -> str:
    """Two order-independent hashes of the questions: without their ids, and with them."""
    without_ids = [replace(question, id="") for question in questions]
    return " ".join(
        compute_fingerprint(sorted(map(compute_fingerprint, variant)))
        for variant in (without_ids, questions)
    )


def _assign_random_ids(questions: list[Question]) -> list[Question]:
    return [replace(question, id=f"q-{secrets.token_hex(8)}") for question in questions]


def derive_set_name(data: Data) -> str:
    """A release's private and public files are one set."""
    stem = re.sub("-(private|public)$", "", Path(get_data_name(data)).stem.lower())
    stem = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", stem))[:40].strip("-") or "set"
    return f"{stem}-v{version}" if (version := get_data_version(data)) else stem
