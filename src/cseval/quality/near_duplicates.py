"""Find near-duplicate questions with MinHash, in linear time."""

import random
from array import array
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from zlib import crc32

from msgspec import Struct

from cseval.core.question import Question
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.text import split_words

# The minimum Jaccard similarity of two questions' word bigrams.
THRESHOLD = 0.6
# With 40 bands of 3 hashes, a pair at the threshold is missed about once in 17,000 times.
_BANDS, _HASHES_PER_BAND = 40, 3
_BINS = 127  # a prime, since a CRC's low bits alone are poorly mixed
# A full bucket holds instances of one template, and a few of them represent the rest.
_BUCKET_SIZE = 6
_MAX_CANDIDATES = 5
# Each hash is the smallest in the first bin that has any, taking the bins in an order of its own.
_PROBE_SEQUENCES = [
    [first, *random.Random(first).sample(range(_BINS), _BINS)]
    for first in range(_BANDS * _HASHES_PER_BAND)
]


class NearDuplicate(Struct):
    id: str
    twin: str
    similarity: float


def find_near_duplicates(
    questions: Sequence[Question], *others: Sequence[Question], repeats: Container[str] = ()
) -> list[list[NearDuplicate]]:
    """Each question's closest earlier near duplicate, and then its closest in each of `others`.

    Within one set, related questions are not duplicates of each other, and the ids in
    `repeats` are skipped.
    """
    with disable_gc():
        own_index, other_indexes = MinHashIndex(), list(map(MinHashIndex, others))
        within: list[NearDuplicate | None] = []
        across: list[list[NearDuplicate | None]] = [[] for _ in others]
        for question in questions:
            if question.id not in repeats:
                within.append(own_index.find_duplicate(question))
                own_index.add(question)
            for index, duplicates in zip(other_indexes, across, strict=True):
                duplicates.append(index.find_duplicate(question, include_related=True))
    return [list(filter(None, duplicates)) for duplicates in (within, *across)]


def find_duplicate_among(question: Question, others: Iterable[Question]) -> NearDuplicate | None:
    """For a single question, comparing it with each is quicker than building an index."""
    bigrams = hash_bigrams(question.question, question.options)
    unrelated = (other for other in others if not _are_related(question, other))
    return _find_nearest_duplicate(
        question, bigrams, ((q, hash_bigrams(q.question, q.options)) for q in unrelated)
    )


def are_near_duplicates(first: Question, other: Question) -> bool:
    """Related questions count too."""
    return reaches_threshold(*(hash_bigrams(q.question, q.options) for q in (first, other)))


def reaches_threshold(bigrams: set[int], other: Collection[int]) -> bool:
    # The ratio of the sizes is an upper bound, and much cheaper than the intersection.
    smaller, larger = sorted((len(bigrams), len(other)))
    return smaller / larger >= THRESHOLD and _compute_similarity(bigrams, other) >= THRESHOLD


def _compute_similarity(bigrams: set[int], other: Collection[int]) -> float:
    shared = len(bigrams.intersection(other))
    return shared / (len(bigrams) + len(other) - shared)


class MinHashIndex:
    """MinHash buckets: similar sets of bigrams very likely share one."""

    def __init__(self, questions: Iterable[Question] = ()) -> None:
        self._entries: list[tuple[Question, array[int]]] = []
        self._buckets: dict[int, tuple[int, ...]] = {}
        for question in questions:
            self.add(question)

    def add(self, question: Question) -> None:
        bigrams, buckets = _compute_signature(question.question, question.options)
        position, table = (len(self._entries),), self._buckets
        for bucket in buckets:
            if len(members := table.get(bucket, ())) < _BUCKET_SIZE:
                table[bucket] = members + position
        self._entries.append((question, array("I", bigrams)))

    def find_duplicate(
        self, question: Question, *, include_related: bool = False
    ) -> NearDuplicate | None:
        bigrams, buckets = _compute_signature(question.question, question.options)
        sparse: list[int] = []
        full: list[int] = []
        for members in filter(None, map(self._buckets.get, buckets)):
            (full if len(members) == _BUCKET_SIZE else sparse).extend(members)
        candidates: list[tuple[Question, array[int]]] = []
        # Only those in the most buckets are compared. Full buckets are counted separately, so that
        # bigrams common to a template don't outweigh those specific to two questions.
        for positions in (sparse, full):
            ranked = (self._entries[position] for position, _ in Counter(positions).most_common())
            unrelated = (
                entry for entry in ranked if include_related or not _are_related(question, entry[0])
            )
            candidates += islice(unrelated, _MAX_CANDIDATES)
        return _find_nearest_duplicate(question, bigrams, candidates)


def _are_related(first: Question, other: Question) -> bool:
    """Members of one family, or possible translations, which may share all of their code."""
    # A question with no family heads the one that its rewrites are given.
    return first.language != other.language or (first.family or first.id) == (
        other.family or other.id
    )


def _find_nearest_duplicate(
    question: Question, bigrams: set[int], others: Iterable[tuple[Question, Collection[int]]]
) -> NearDuplicate | None:
    scores = ((_compute_similarity(bigrams, hashes), other.id) for other, hashes in others)
    score, name = max(scores, default=(0, ""))
    return NearDuplicate(question.id, name, round(score, 2)) if score >= THRESHOLD else None


def iterate_bigrams(stem: str, options: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    # Each option is read alone, so that their order makes no difference.
    return chain(*(pairwise(["", *(split_words(text) or [text])]) for text in (stem, *options)))


def hash_bigrams(stem: str, options: tuple[str, ...]) -> set[int]:
    return set(map(crc32, map(str.encode, map(" ".join, iterate_bigrams(stem, options)))))


@lru_cache(maxsize=1)  # a question is looked up in each index, and added to one
def _compute_signature(stem: str, options: tuple[str, ...]) -> tuple[set[int], list[int]]:
    bigrams = hash_bigrams(stem, options)
    # One-permutation hashing: a single pass replaces a permutation for each hash.
    min_by_bin = {bigram % _BINS: bigram for bigram in sorted(bigrams, reverse=True)}
    hashes = []
    for probes in _PROBE_SEQUENCES:
        for bin_index in probes:
            if bin_index in min_by_bin:
                hashes.append(min_by_bin[bin_index])
                break
    bands = zip(range(_BANDS), *[iter(hashes)] * _HASHES_PER_BAND, strict=True)
    return bigrams, list(map(hash, bands))
