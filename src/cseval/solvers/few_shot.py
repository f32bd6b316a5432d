"""Worked examples that go before a question, as earlier turns of the conversation."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import islice

from cseval.core.messages import Message
from cseval.core.model_spec import compute_fingerprint
from cseval.core.prompt_templates import format_answer, render_prompt
from cseval.core.question import Question
from cseval.errors import InputError


class FewShotSampler:
    """Questions of one kind get the same examples, so that a server can cache their prefix."""

    def __init__(self, pool: Sequence[Question], count: int, seed: int) -> None:
        self._count, self._seed = count, seed
        self._pool = sorted(
            (question for question in pool if _format_solution(question)),
            key=lambda question: compute_fingerprint([seed, question.id]),
        )
        self._candidates: dict[Hashable, list[Question]] = {}
        # A few examples serve thousands of questions.
        self._compute_order = cache(lambda name: compute_fingerprint([seed, "order", name]))
        self._messages: dict[str, tuple[Message, Message]] = {}

    def compute_fingerprint(self) -> str:
        """Of all that decides the examples, so that it is the same for any subset of questions."""
        pool = [(q.id, q.family, render_prompt(q), _format_solution(q)) for q in self._pool]
        return compute_fingerprint([self._seed, pool])

    def create_messages(self, question: Question) -> list[Message]:
        messages: list[Message] = []
        for example in self.select_examples(question):
            if example.id not in self._messages:
                self._messages[example.id] = (
                    Message("user", render_prompt(example)),
                    Message("assistant", _format_solution(example)),
                )
            messages += self._messages[example.id]
        return messages

    def select_examples(self, question: Question) -> list[Question]:
        kind = (question.type, question.checker, question.language)
        if kind not in self._candidates:
            self._candidates[kind] = self._rank_candidates(question)
        unrelated = (other for other in self._candidates[kind] if not _is_related(question, other))
        examples = list(islice(unrelated, min(self._count, len(self._pool))))
        if len(examples) < self._count:
            raise InputError(
                f"--few-shot {self._count} needs that many keyed questions outside the family of "
                f"{question.id!r}, and there are {len(examples)}. Name a larger keyed set with "
                "--few-shot-data."
            )
        # The ranking cycles through the letters, which must not predict the next key.
        return sorted(examples, key=lambda q: self._compute_order(q.id))

    def _rank_candidates(self, question: Question) -> list[Question]:
        """The same type and language first. No key or family repeats before it must."""
        seen: Counter[Hashable] = Counter()

        def rank_candidate(other: Question) -> tuple[bool, bool, int, int]:
            is_other_type = (other.type, other.checker) != (question.type, question.checker)
            group = (is_other_type, other.language != question.language)
            seen[family := (group, "family", other.family or other.id)] += 1
            seen[key := (group, seen[family], _format_solution(other))] += 1
            return *group, seen[family], seen[key]

        return sorted(self._pool, key=rank_candidate)


def _format_solution(question: Question) -> str:
    """Empty if the question has no reply that is known to be correct."""
    answer = question.answer
    if question.checker and isinstance(answer, dict):
        # The key of a rule or a query holds hidden cases too.
        answer = answer.get("solution")  # type: ignore[assignment]
    return "" if answer is None or question.environment else format_answer(question, answer)


def _is_related(question: Question, other: Question) -> bool:
    """Whether `other` is a translation, rewrite, variant or copy, and so gives the key away."""
    origins = {question.family, question.parent, question.id} - {None}
    return not origins.isdisjoint((other.family, other.parent, other.id)) or (
        question.question == other.question and sorted(question.options) == sorted(other.options)
    )
