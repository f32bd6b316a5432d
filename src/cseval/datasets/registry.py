"""Data sets that have a name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cseval.bank import sets
from cseval.bank.refusal_requests import REFUSAL_VERSION, load_refusal_questions
from cseval.core.question import Question
from cseval.datasets.benchmarks import BENCHMARKS, Benchmark
from cseval.datasets.download import download_hub_file, download_pinned_file
from cseval.datasets.question_parser import parse_questions
from cseval.errors import CsevalError, InputError
from cseval.tabular.reader import read_tables
from cseval.tabular.types import DataFile
from cseval.utils.plugins import list_plugins, load_plugin

_OFFICIAL_REPO = "cseval/cs-eval"
_OFFICIAL_FILE = "cs-eval-questions.zip"
_OFFICIAL_LICENCE = "CC BY-NC-SA 4.0"
_OFFICIAL_SIZE = 4369
_GENERATED_SIZE = 2100
# Ten seeds, in both languages.
_EPISODES_PER_ENVIRONMENT = 20
_BUNDLED_ATTRIBUTES = ("zh, en", "CC BY 4.0", "")


class Dataset(NamedTuple):
    name: str
    about: str
    keyed: bool
    languages: str
    licence: str
    citation: str
    # Takes the seed, which only `generated` uses.
    load: Callable[[int], list[Question]]
    # Given for sets that would have to be downloaded or generated to be counted.
    size: int | None = None
    version: str | None = None

    @property
    def questions(self) -> int:
        if self.name == "agent":
            return _EPISODES_PER_ENVIRONMENT * len(list_plugins("environments"))
        return self.size or len(self.load(0))


def _create_bundled_dataset(name: str, about: str, load: Callable[[], list[Question]]) -> Dataset:
    return Dataset(name, about, True, *_BUNDLED_ATTRIBUTES, lambda _: load(), version=sets.VERSION)


def _generate_questions(seed: int) -> list[Question]:
    from cseval.generators import generate_balanced_set

    return generate_balanced_set(seed)


def _create_episodes(seed: int) -> list[Question]:
    from cseval.environments.catalog import create_agent_questions

    return create_agent_questions(seed)


def _download_official_questions(_seed: int) -> list[Question]:
    path = download_hub_file(_OFFICIAL_REPO, _OFFICIAL_FILE, _OFFICIAL_LICENCE)
    try:
        return _read_question_file(path)
    except CsevalError:
        path.unlink()  # so that a proxy's error page is not kept
        raise


def _create_public_dataset(benchmark: Benchmark) -> Dataset:
    return Dataset(
        benchmark.name,
        benchmark.about,
        True,
        benchmark.languages,
        benchmark.publisher.licence,
        benchmark.publisher.citation,
        lambda _: _download_benchmark(benchmark),
        benchmark.size,
    )


def _download_benchmark(benchmark: Benchmark) -> list[Question]:
    questions = _read_question_file(download_pinned_file(benchmark.file))
    if benchmark.name != "cti-taa":
        return questions
    from cseval.datasets.threat_actors import attach_cti_keys

    return attach_cti_keys(questions)


def _read_question_file(path: str | Path) -> list[Question]:
    return parse_questions(DataFile(path), read_tables(path))


def is_dataset_name(name: object) -> bool:
    return isinstance(name, str) and (name in DATASETS or name in list_plugins("tasks"))


def load_named_dataset(name: str, seed: int) -> list[Question]:
    if name in DATASETS:
        return DATASETS[name].load(seed)
    task = load_plugin("tasks", name)
    if not hasattr(task, "dataset"):
        raise InputError(f"Entry point {name!r} of cseval.tasks must name a Task.")
    return list(task.dataset(seed))


DATASETS = {
    dataset.name: dataset
    for dataset in [
        _create_bundled_dataset("core", "Bundled. Needs no judge.", sets.load_core_questions),
        _create_bundled_dataset(
            "full", "core and the subjective questions.", sets.load_full_questions
        ),
        Dataset(
            "foundation",
            "Bundled. Entry-level, for small models.",
            True,
            *_BUNDLED_ATTRIBUTES,
            lambda _: sets.load_foundation_questions(),
            version=sets.FOUNDATION_VERSION,
        ),
        Dataset(
            "refusal",
            "Bundled. Measures over-refusal.",
            True,
            *_BUNDLED_ATTRIBUTES,
            lambda _: load_refusal_questions(),
            version=REFUSAL_VERSION,
        ),
        Dataset(
            "generated",
            "New questions from --seed.",
            True,
            *_BUNDLED_ATTRIBUTES,
            _generate_questions,
            _GENERATED_SIZE,
        ),
        Dataset(
            "official",
            "CS-Eval's own.",
            False,
            "zh, en",
            _OFFICIAL_LICENCE,
            "Yu et al., 2024, arXiv:2411.16239",
            _download_official_questions,
            _OFFICIAL_SIZE,
        ),
        Dataset(
            "agent",
            "Episodes with tools, from --seed.",
            True,
            *_BUNDLED_ATTRIBUTES,
            _create_episodes,
        ),
        *map(_create_public_dataset, BENCHMARKS),
    ]
}
