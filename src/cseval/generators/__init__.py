"""Seeded generators of questions with computed targets."""

from collections.abc import Sequence
from functools import cache

from cseval.core.question import Question
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.errors import InputError
from cseval.generators.build import build_pair
from cseval.generators.registry import find_generators, load_entry_point
from cseval.generators.types import Generator

MAX_PAIR_COUNT = 2000
PAIRS_PER_SUBCATEGORY = 25


@cache
def load_bundled_generators() -> dict[str, Generator]:
    """The bundled generators by name. Plug-ins are excluded so that they change no named set."""
    return {generator.name: generator for generator in load_entry_point("bundled")}


def generate(seed: int, count: int, names: Sequence[str] = ()) -> list[Question]:
    """`count` English and Chinese pairs from each of `names`, or from each bundled generator."""
    if not 1 <= count <= MAX_PAIR_COUNT:
        raise InputError(f"count must be from 1 to {MAX_PAIR_COUNT:,}, not {count}.")
    return [
        question
        for generator in (find_generators(names) if names else load_bundled_generators().values())
        for index in range(count)
        for question in build_pair(generator, seed, index)
    ]


def generate_balanced_set(seed: int) -> list[Question]:
    """An equal number of questions per subcategory, round-robin over its bundled generators."""
    questions: list[Question] = []
    for slug in SUBCATEGORIES:
        matches = [
            generator
            for generator in load_bundled_generators().values()
            if generator.subcategory == slug
        ]
        for pair_index in range(PAIRS_PER_SUBCATEGORY if matches else 0):
            index, generator_index = divmod(pair_index, len(matches))
            questions += build_pair(matches[generator_index], seed, index)
    return questions
