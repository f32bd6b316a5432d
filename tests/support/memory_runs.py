"""Runs built in memory from given statuses, which is quicker than scoring and storing replies."""

from pathlib import Path

from cseval import Question, Reply, Result, Verdict
from cseval.store.metadata import RunMetadata
from cseval.store.run import assemble_run

STATUSES = {"+": "correct", "-": "wrong", "r": "refused", "f": "failed", "t": "truncated"}


def make_questions(count, categories=("ai",)):
    return [
        Question(
            id=f"q{n}",
            type="single",
            language="en",
            category=categories[n % len(categories)],
            question=f"q{n}?",
            options=("x", "y", "z", "w"),
            answer="B",
        )
        for n in range(count)
    ]


def make_run(name, *epochs, questions=None, cost=None, seconds=0.0, directory=None, **metadata):
    """Each epoch is a string with a key of STATUSES for each question. `cost` is for one reply."""
    questions = questions or make_questions(len(epochs[0]))
    results = []
    for epoch, codes in enumerate(epochs):
        for question, code in zip(questions, codes, strict=False):
            reply = Reply(text=f"{name} says {code} in {epoch}", cost=cost, seconds=seconds)
            if code == "f":
                reply = Reply(finish="failed")
            results.append(Result(question, reply, Verdict(STATUSES[code]), epoch))
    defaults = {"data": "quiz", "settings": {}, "version": "1", "started": "2026-01-01"}
    if cost is not None:
        defaults["price_sources"] = {"model": "list"}
    run_metadata = RunMetadata(fingerprint="", model=name, **defaults | metadata)
    directory = Path(directory or f"runs/{name}-{run_metadata.data}")
    return assemble_run(directory, run_metadata, results, has_text=True)
