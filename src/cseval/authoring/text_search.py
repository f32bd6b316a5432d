"""Substring tests on normalized text, which are far cheaper than splitting it into words."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from math import floor

from cseval.core.question import Question
from cseval.quality.near_duplicates import THRESHOLD, iterate_bigrams

_FREQUENCY_SAMPLE_SIZE = 64


def normalize_text(text: str) -> str:
    """One case and width. NFKD is several times faster than NFKC on Chinese text."""
    return unicodedata.normalize("NFKD", text).casefold()


def find_candidate_indexes(question: Question, texts: Sequence[str]) -> Iterator[int]:
    """The indexes of the normalized `texts` that can contain a near duplicate of `question`.

    A near duplicate has at least THRESHOLD of its bigrams, and so both words of each of those.
    """
    bigrams = set(iterate_bigrams(question.question, question.options))
    min_shared = floor(THRESHOLD * len(bigrams))
    max_missing = len(bigrams) - min_shared
    sample = texts[:: len(texts) // _FREQUENCY_SAMPLE_SIZE + 1]

    @cache
    def count_absences(word: str) -> int:
        return sum(word not in text for text in sample)

    # Each bigram is tested by its rarer word, and the words that eliminate the most go first.
    counts = Counter(max(map(normalize_text, pair), key=count_absences) for pair in bigrams)
    words = sorted(counts.items(), key=lambda item: -item[1] * count_absences(item[0]))
    for index, text in enumerate(texts):
        if len(text) < min_shared:
            continue
        missing = 0
        for word, count in words:
            if word not in text and (missing := missing + count) > max_missing:
                break
        else:
            yield index
