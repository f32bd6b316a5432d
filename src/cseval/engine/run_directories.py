"""The directory of each run of one command."""

from itertools import chain
from os import PathLike
from pathlib import Path

from cseval.core.model_spec import compute_fingerprint
from cseval.engine.plan import Plan
from cseval.errors import InputError
from cseval.store.integrity import SUMMARY_NAME
from cseval.store.metadata import RunMetadata
from cseval.store.run_directory import (
    DEFAULT_PARENT,
    iterate_numbered_paths,
    list_run_directories,
    read_protected_metadata,
    sanitize_name,
)
from cseval.store.schema import FILE_NAME
from cseval.utils.files import expand_user_path

_MAX_NAME_LENGTH = 60


def choose_directory(plan: Plan, out: str | PathLike[str]) -> Path:
    """`out`, or a subdirectory if `out` holds runs, which a store beside them would hide."""
    directory = expand_user_path(out)
    if list_run_directories(directory) == [directory]:
        return directory
    return next(iter(_assign_directories([plan], directory)))


def choose_directories(plans: list[Plan], out: str | PathLike[str] | None) -> dict[Path, Plan]:
    """The directories of several runs, under a parent in which they are not all finished."""
    stem = f"several-{compute_fingerprint([plan.metadata.fingerprint for plan in plans])[:6]}"
    parents = (
        iterate_numbered_paths(DEFAULT_PARENT / stem) if out is None else [expand_user_path(out)]
    )
    for parent in parents:
        _reject_single_run(parent)
        directories = _assign_directories(plans, parent)
        if not all(is_finished(*item) for item in directories.items()):
            return directories
    raise InputError(
        f"{out} holds these runs, finished. To read them: cseval table {out}. "
        "To run them again, choose another --out, or leave it out."
    )


def is_finished(run_directory: Path, plan: Plan) -> bool:
    stored = (run_directory / SUMMARY_NAME).exists() and read_protected_metadata(run_directory)
    return bool(stored and stored.finished and stored.fingerprint == plan.metadata.fingerprint)


def _reject_single_run(parent: Path) -> None:
    """Commands would read that run, and ignore those in its subdirectories."""
    if (parent / FILE_NAME).exists():
        message = f"{parent} holds a single run, so it can't hold several. Choose another --out"
        if stored := read_protected_metadata(parent):
            message += f", or keep that run by moving its files to {parent / _format_name(stored)}"
        raise InputError(f"{message}.")


def _assign_directories(plans: list[Plan], parent: Path) -> dict[Path, Plan]:
    """A run keeps its directory when a later command names more models or fewer."""
    stored_runs = {
        directory: stored
        for directory in list_run_directories(parent)
        if (stored := read_protected_metadata(directory))
    }
    all_metadata = (*stored_runs.values(), *(plan.metadata for plan in plans))
    omit_model = len(plans) > 1 and len({metadata.model for metadata in all_metadata}) == 1
    assigned: dict[Path, Plan] = {}
    # Case-folded, since the file system may ignore case.
    assigned_names: set[str] = set()
    for plan in plans:
        metadata = plan.metadata
        # One with another fingerprint is a conflict, which the caller reports.
        matches = sorted(
            (stored.fingerprint != metadata.fingerprint, directory)
            for directory, stored in stored_runs.items()
            if (stored.model, stored.data) == (metadata.model, metadata.data)
        )
        unused = (
            path
            for path in iterate_numbered_paths(parent / _format_name(metadata, omit_model))
            if stored_runs.get(path, metadata).fingerprint == metadata.fingerprint
        )
        candidates = chain((directory for _, directory in matches), unused)
        directory = next(path for path in candidates if path.name.casefold() not in assigned_names)
        assigned[directory] = plan
        assigned_names.add(directory.name.casefold())
    return assigned


def _format_name(metadata: RunMetadata, omit_model: bool = False) -> str:
    name = metadata.data if omit_model else f"{metadata.model}-{metadata.data}"
    # The paths of checkpoints differ at the end.
    return sanitize_name(name[-_MAX_NAME_LENGTH:], _MAX_NAME_LENGTH)
