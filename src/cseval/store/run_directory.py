"""Choose the directory for a run, and keep other processes out of it."""

import itertools
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cseval.errors import CsevalError, InputError
from cseval.store.integrity import SUMMARY_NAME
from cseval.store.metadata import RunMetadata
from cseval.store.run_store import open_reader
from cseval.store.schema import FILE_NAME
from cseval.store.settings_diff import INCIDENTAL_SETTINGS, list_changed_settings

DEFAULT_PARENT = Path("runs")
_LOCK_NAME = ".lock"
_REUSE_ADVICE = (
    "\nTo grade its replies again, with corrected keys or a judge: cseval score RUN --data FILE. "
    "To ask only what is new or changed, add --reuse RUN."
)
_REPLACE_ADVICE = (
    "\nIf the model was retrained, delete that directory and repeat the command to replace only "
    "this run."
)


@contextmanager
def claim_run_directory(out: Path | None, metadata: RunMetadata) -> Iterator[Path]:
    """An empty directory, or the one that holds this same run unfinished."""
    directory = out or choose_default_directory(metadata)
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. --out takes a folder.")
    if not (store := directory / FILE_NAME).exists() or not store.stat().st_size:
        for name in (SUMMARY_NAME, "submission.json"):
            if (directory / name).exists():
                raise InputError(f"{directory} already has a {name}. Choose another --out.")
    with lock_run_directory(directory):
        reject_conflicting_run(directory, metadata)
        yield directory


def reject_conflicting_run(directory: Path, metadata: RunMetadata) -> None:
    stored = read_protected_metadata(directory)
    if stored and (conflict := _describe_conflict(stored, metadata)):
        raise InputError(
            f"{directory} holds {conflict}. Choose another --out, or leave it out."
            + _get_conflict_advice(stored, metadata)
        )


def _get_conflict_advice(stored: RunMetadata, planned: RunMetadata) -> str:
    if "replies" in planned.settings:
        return ""
    if changed := list_changed_settings(stored.settings, planned.settings):
        return _REPLACE_ADVICE if changed in (["weights"], ["version"]) else ""
    return "" if planned.reused else _REUSE_ADVICE


@contextmanager
def lock_run_directory(directory: Path) -> Iterator[None]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / _LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is writing the run in {directory}.") from None
    except OSError as error:
        raise CsevalError(f"Can't write in {directory}: {error.strerror}.") from error
    with lock:
        yield


def read_protected_metadata(directory: Path) -> RunMetadata | None:
    """None also for a run that never got a reply, such as one with a mistyped model name."""
    if not (directory / FILE_NAME).exists():
        return None
    with open_reader(directory) as reader:
        metadata = reader.read_metadata()
        return metadata if metadata and reader.has_replies() else None


def _describe_conflict(stored: RunMetadata, planned: RunMetadata) -> str | None:
    if stored.fingerprint == planned.fingerprint:
        finished = f"a finished run of {stored.model}, from {stored.started}"
        return finished if stored.finished else None
    if "replies" in planned.settings:
        return "a run already, and `score` always writes a new one"
    changes = describe_changed_settings(stored, planned, ())
    return f"a different run: {changes or 'its questions differ'}"


def describe_changed_settings(
    stored: RunMetadata, planned: RunMetadata, ignored: Container[str] = INCIDENTAL_SETTINGS
) -> str:
    return "; ".join(
        f"{name} was {stored.settings.get(name)}, and is now {planned.settings.get(name)}"
        for name in list_changed_settings(planned.settings, stored.settings, ignored)
    )


def list_run_directories(directory: Path) -> list[Path]:
    """A directory of run directories stands for all of them."""
    children = sorted(store.parent for store in directory.glob(f"*/{FILE_NAME}"))
    return [directory] if (directory / FILE_NAME).exists() else children or [directory]


def choose_default_directory(metadata: RunMetadata) -> Path:
    names = (Path(metadata.model.split(":", 1)[-1]).name, Path(metadata.data).stem)
    stem = "-".join([*(sanitize_name(name, 40) for name in names), metadata.fingerprint[:6]])
    # The newest unfinished run is resumed, even if earlier ones have been deleted.
    existing = sorted(DEFAULT_PARENT.glob(f"{stem}*"), reverse=True)
    for directory in existing:
        stored = read_protected_metadata(directory)
        if stored is None or not _describe_conflict(stored, metadata):
            return directory
    return next(
        path for path in iterate_numbered_paths(DEFAULT_PARENT / stem) if path not in existing
    )


def iterate_numbered_paths(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


def sanitize_name(name: str, max_length: int) -> str:
    return re.sub(r"[^\w.]+", "-", name)[:max_length].strip("-.") or "run"
