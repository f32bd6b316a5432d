"""How the authors of each public benchmark ask and score it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from cseval.core.question import Question
from cseval.core.reply import Reply, Verdict
from cseval.datasets.benchmark_detection import identify_whole_file
from cseval.metrics import published
from cseval.metrics.types import Metric
from cseval.scorers import partial_credit
from cseval.scorers.rule_based import score_completion
from cseval.tasks.task import Task

type ReplyScorer = Callable[[Question, Reply], Verdict]


class _Protocol(NamedTuple):
    settings: Mapping[str, str | float]
    metrics: Mapping[str, Metric] = {}
    primary_metric: str | None = None
    similarity: partial_credit.Similarity | None = None


_CTI_BENCH: dict[str, str | float] = {
    "system": "You are a cybersecurity expert specializing in cyberthreat intelligence.",
    "temperature": 0.0,
    "max_tokens": 2048,
}
_ATHENA = {"temperature": 0.0}
_SECURE = {"temperature": 0.7}

_PARSED_ACCURACY = {"parsed_accuracy": published.compute_parsed_accuracy}
_PLAUSIBLE_ACCURACY = {"plausible_accuracy": published.compute_plausible_accuracy}
_F1 = {"f1": published.compute_mean_score}
_CVSS_ERRORS: dict[str, Metric] = {
    "cvss_mae": published.compute_cvss_mae,
    "parsed_cvss_mae": published.compute_parsed_cvss_mae,
}

PROTOCOLS = {
    # Its requests are those of earlier releases, so that its runs resume and stay comparable.
    "cti-rcm": _Protocol({}, _PARSED_ACCURACY),
    "cti-rcm-2021": _Protocol(_CTI_BENCH, _PARSED_ACCURACY),
    "cti-vsp": _Protocol(
        _CTI_BENCH, _CVSS_ERRORS, "cvss_mae", partial_credit.compute_cvss_similarity
    ),
    "cti-ate": _Protocol(
        _CTI_BENCH,
        {**_F1, "micro_f1": published.compute_micro_f1},
        "micro_f1",
        partial_credit.compute_f1,
    ),
    # Its own actor tables are pickles. AthenaBench's aliases give the published accuracy, but
    # its related groups do not give the published plausible accuracy.
    "cti-taa": _Protocol(_CTI_BENCH),
    **dict.fromkeys(("athena-ckt", "athena-ate", "athena-rcm"), _Protocol(_ATHENA)),
    "athena-rms": _Protocol(_ATHENA, _F1, "f1", partial_credit.compute_f1),
    "athena-vsp": _Protocol(
        _ATHENA,
        {**_CVSS_ERRORS, "parsed_cvss_accuracy": published.compute_parsed_cvss_accuracy},
        "mean_score",
        partial_credit.compute_cvss_similarity,
    ),
    "athena-taa": _Protocol(_ATHENA, _PLAUSIBLE_ACCURACY),
    **dict.fromkeys(
        ("secure-maet", "secure-cwet", "secure-kcv", "secure-vood"), _Protocol(_SECURE)
    ),
    "secure-rert": _Protocol(
        _SECURE,
        {"rouge_l": published.compute_mean_score},
        "rouge_l",
        partial_credit.compute_rouge_l,
    ),
    "secure-cpst": _Protocol(
        _SECURE, _CVSS_ERRORS, "cvss_mae", partial_credit.compute_cvss_similarity
    ),
}


def apply_protocol(task: Task, benchmark: str, question_file: Path | None) -> Task:
    settings, metrics, primary_metric, similarity = PROTOCOLS[benchmark]
    task = replace(
        task, settings=settings, metrics=metrics, primary_metric=primary_metric, benchmark=benchmark
    )
    if similarity:
        return replace(task, scorers=[partial_credit.create_partial_credit_scorer(similarity)])
    return _add_attribution_scoring(task, question_file) if is_attribution(benchmark) else task


def get_protocol(benchmark: str | None) -> _Protocol:
    return PROTOCOLS.get(benchmark or "", _Protocol({}))


def is_attribution(benchmark: str | None) -> bool:
    return benchmark in ("cti-taa", "athena-taa")


def load_reply_scorer(benchmark: str | None, question_file: Path | None = None) -> ReplyScorer:
    """The scoring of `apply_protocol`, as a blocking function. It may download actor tables."""
    protocol = get_protocol(benchmark)
    if similarity := protocol.similarity:
        return lambda question, reply: partial_credit.apply_partial_credit(
            similarity, question, score_completion(question, reply)
        )
    if not is_attribution(benchmark):
        return score_completion
    from cseval.datasets.threat_actors import load_actor_graph
    from cseval.scorers.attribution import score_attribution

    credits_related = "plausible_accuracy" in protocol.metrics
    graph = load_actor_graph(question_file, credits_related=credits_related)
    return partial(score_attribution, graph)


def _add_attribution_scoring(task: Task, question_file: Path | None) -> Task:
    from cseval.datasets.threat_actors import attach_cti_keys

    load_scorer = cache(partial(load_reply_scorer, task.benchmark, question_file))

    @cache
    def load_dataset(seed: int) -> Sequence[Question]:
        questions = list(task.dataset(seed))
        if questions[0].withheld and identify_whole_file(questions) == "cti-taa":
            questions = attach_cti_keys(questions, question_file)
        load_scorer()  # a failed download must stop the run before its first request
        return questions

    def score_reply(question: Question, reply: Reply, _: object) -> Verdict:
        return load_scorer()(question, reply)

    return replace(task, dataset=load_dataset, scorers=[score_reply])
