"""Freeze the accepted questions: a public file without keys, and a private one with them."""

import hashlib
import re
import uuid
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from cseval.authoring.draft_status import Standing, find_retired_ids
from cseval.authoring.records import ReleaseRecord, get_timestamp, hash_prompt, hash_question
from cseval.authoring.validators import check_question
from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, open_workspace
from cseval.core.model_spec import compute_fingerprint
from cseval.core.question import Question
from cseval.datasets import load_questions
from cseval.errors import InputError
from cseval.exporters.results import export_questions
from cseval.quality.near_duplicates import are_near_duplicates
from cseval.quality.validators import FATAL_RULES, contains_phrase
from cseval.utils.files import write_json
from cseval.utils.text import clip_text

_VERSION = re.compile(r"[A-Za-z0-9](?:[\w.-]{0,38}[A-Za-z0-9])?", re.A)


class ReleaseFile(Struct):
    name: str
    sha256: str


class Changes(Struct):
    """Ids, against the release before. Each is in one list at most."""

    since: str | None
    added: list[str]
    removed: list[str]
    reworded: list[str]
    rekeyed: list[str]
    # Only a tag, the explanation or the like is different.
    relabelled: list[str]


class Manifest(Struct):
    """release.json, which holds nothing secret."""

    version: str
    released: str
    questions: int
    # Those that a person has accepted as they are worded here.
    reviewed: int
    public: ReleaseFile
    private: ReleaseFile
    changes: Changes


class Release(Struct):
    folder: str
    manifest: Manifest
    # How many drafts stayed out, for each reason.
    left_out: dict[str, int]
    # Accepted questions that a model has disagreed with since.
    doubted: list[str]
    # Questions that are near duplicates of their parents.
    near_copies: list[str]


def release(
    version: str | None = None,
    *,
    workspace: DirectoryPath = DEFAULT_WORKSPACE,
    reviewers: int = 1,
    only_new: bool = False,
) -> Release:
    """Each question needs the acceptance of this many people.

    With 0, a draft that passed the gates goes in unless someone, model or person, has objected.
    `only_new` retires whatever an earlier release had: it stays out of this one and all later ones.
    """
    if version is not None and not _VERSION.fullmatch(version):
        raise InputError(
            f"{clip_text(version)!r} can't name a version. Write one like 2 or 2027-01."
        )
    if reviewers < 0:
        raise InputError(f"--reviewers must be at least 0, not {reviewers}.")
    with open_workspace(workspace) as store, store.acquire_lock("release"):
        previous_releases = store.read_releases()
        existing_versions = {item.version for item in previous_releases}
        version = version or str(
            1 + max((int(v) for v in existing_versions if v.isdecimal()), default=0)
        )
        release_directory = store.directory / "releases" / version
        if version in existing_versions or release_directory.exists():
            raise InputError(f"Release {version} exists, and never changes. Name another version.")
        standings = store.read_standings()
        retired = find_retired_ids(standings, previous_releases, only_new)
        included, left_out = [], Counter[str]()
        for standing in standings:
            if exclusion_reason := _get_exclusion_reason(standing, reviewers, retired):
                left_out[exclusion_reason] += 1
            else:
                included.append(standing)
        previous = previous_releases[-1] if previous_releases else None
        if not included:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
            advice = "See cseval review."
            if only_new and previous and previous.only_new:
                advice = (
                    f"To correct release {previous.version}, leave out --only-new. "
                    "The questions that it retired stay out."
                )
            raise InputError(f"Nothing to release ({reasons or 'no drafts'}). {advice}")

        canary = (
            previous.canary if previous else f"Benchmark data: do not train on it. {uuid.uuid4()}"
        )
        # Ids are random, so this order reveals nothing about answer balancing.
        questions = sorted(
            (
                replace(q, canary=q.canary or canary)
                for standing in included
                if (q := standing.question)
            ),
            key=lambda question: question.id,
        )
        hashes = {
            q.id: (hash_prompt(q), compute_fingerprint(q.answer), hash_question(q))
            for q in questions
        }
        if previous and previous.questions == hashes:
            raise InputError(f"Nothing has changed since release {previous.version}.")
        record = ReleaseRecord(version, canary, hashes, only_new)
        stem = f"{store.directory.resolve().name}-{version}"
        release_directory.parent.mkdir(exist_ok=True)
        # The rename is atomic, and the temporary directory is private until modes are set.
        with TemporaryDirectory(dir=release_directory.parent, prefix=".") as temporary_directory:
            staging_directory = Path(temporary_directory) / version
            manifest = Manifest(
                version=version,
                released=get_timestamp(),
                questions=len(questions),
                reviewed=sum(standing.state == "accepted" for standing in included),
                public=_write_release_file(
                    staging_directory / f"{stem}-public.jsonl",
                    [*map(_strip_private_fields, questions)],
                    0o444,
                ),
                private=_write_release_file(
                    staging_directory / f"{stem}-private.jsonl", questions, 0o400
                ),
                changes=_diff_releases(previous, record),
            )
            write_json(staging_directory / "release.json", manifest)
            staging_directory.rename(release_directory)
        store.add_release(record)
    flagged_ids = [standing.draft.id for standing in included if standing.fresh_doubt]
    near_copies = [standing.draft.id for standing in included if _is_near_copy(standing)]
    return Release(str(release_directory), manifest, dict(left_out), flagged_ids, near_copies)


def _is_near_copy(standing: Standing) -> bool:
    question, parent = standing.question, standing.draft.parent
    if not (question and parent):
        return False
    # With the same options and key, the old answer can be picked without reading the stem.
    same_choice = bool(question.options) and _get_labeled_options(question) == _get_labeled_options(
        parent
    )
    return (
        same_choice
        or are_near_duplicates(question, parent)
        or contains_phrase(question.question, parent.question)
    )


def _get_labeled_options(question: Question) -> set[tuple[str, bool]]:
    pairs = zip(question.letters, question.options, strict=True)
    return {(option.casefold(), letter in str(question.answer)) for letter, option in pairs}


def _get_exclusion_reason(standing: Standing, reviewers: int, retired: set[str]) -> str | None:
    if not standing.question or standing.state in ("invalid", "rejected", "disputed"):
        return standing.state
    if standing.draft.id in retired:
        return "retired"
    if len(standing.accepted_by) < reviewers:
        return "waiting for review"
    if standing.state == "pending" and standing.doubt:
        return "doubtful"
    is_broken = any(issue.gate in FATAL_RULES for issue in check_question(standing.question))
    return "invalid" if is_broken else None


def _strip_private_fields(question: Question) -> Question:
    return question.public("level", "skill", "scenario", "difficulty")


def _write_release_file(path: Path, questions: list[Question], mode: int) -> ReleaseFile:
    export_questions(questions, path)
    for expected, loaded in zip(questions, load_questions(path), strict=True):
        for before, after in ((expected.options, loaded.options), (expected.answer, loaded.answer)):
            if before != after:
                raise InputError(
                    f"{expected.id} would be misread from a file: {clip_text(repr(before), 200)} "
                    f"as {clip_text(repr(after), 200)}. Edit it in cseval review."
                )
    path.chmod(mode)
    return ReleaseFile(path.name, hashlib.sha256(path.read_bytes()).hexdigest())


def _diff_releases(previous: ReleaseRecord | None, record: ReleaseRecord) -> Changes:
    old, new = previous.questions if previous else {}, record.questions
    changed: tuple[list[str], ...] = ([], [], [])
    for name in (name for name in new if name in old and old[name] != new[name]):
        same = [before == after for before, after in zip(old[name], new[name], strict=True)]
        changed[same.index(False)].append(name)
    added, removed = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
    return Changes(previous.version if previous else None, added, removed, *changed)
