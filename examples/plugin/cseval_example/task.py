"""A task with its own solver, a scorer that gives partial credit, and a metric."""

import re
from collections.abc import Sequence

import cseval
from cseval import Message, Question, Reply, Result, Verdict

_PORTS = {"SSH and HTTPS": "22, 443", "SMTP and DNS": "25, 53", "LDAP and LDAPS": "389, 636"}


def load_questions(seed: int) -> list[Question]:
    return [
        Question(
            id=f"ports-{index}",
            type="subjective",
            language="en",
            question=f"Which are the default ports of {services}?",
            answer=ports,
        )
        for index, (services, ports) in enumerate(_PORTS.items())
    ]


async def solve_with_review(
    question: Question, client: cseval.ModelClient, transcript: cseval.Transcript
) -> Reply:
    """Ask, and then ask for a check. A resumed attempt skips the turns that it already has."""
    prompts = [question.question, "Check that, and reply with the numbers alone."]
    for prompt in prompts[len(transcript.replies) :]:
        reply = await client.generate([*transcript.messages, Message("user", prompt)])
        if reply.finish == "failed":
            return reply
        transcript.append(Message("user", prompt))
        transcript.append(reply)
    return transcript.replies[-1]


def score_port_overlap(question: Question, reply: Reply, transcript: Sequence[Message]) -> Verdict:
    expected = set(re.findall(r"\d+", str(question.answer)))
    if not (actual := set(re.findall(r"\d+", reply.text))):
        return Verdict("no_answer")
    status = "correct" if actual == expected else "wrong"
    score = len(actual & expected) / len(actual | expected)
    return Verdict(status, ", ".join(sorted(actual)), score=score)


def compute_hit_rate(results: Sequence[Result]) -> cseval.MetricValue:
    return cseval.estimate_mean(results, lambda result: result.verdict.score > 0)


TASK = cseval.Task(
    name="default-ports",
    version="1",
    dataset=load_questions,
    solver=solve_with_review,
    scorers=["port-overlap"],
    metrics={"hit_rate": compute_hit_rate},
)
