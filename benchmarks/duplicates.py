"""Time the search for near duplicates among 50,000 questions, and count the inserted copies found.

python benchmarks/duplicates.py [COUNT]
"""

import random
import re
import sys
import time

from msgspec.structs import replace

from cseval.core.question import Question
from cseval.datasets import load_questions
from cseval.quality.near_duplicates import find_near_duplicates

COPY_COUNT = 500
TOKEN = re.compile(r"[一-鿿]|\w+")


def mutate_question(question: Question, fraction: float, id_: str, rng: random.Random) -> Question:
    """The question with `fraction` of its words replaced."""

    def mutate_text(text: str) -> str:
        return TOKEN.sub(
            lambda word: f" w{rng.randrange(10**5)} " if rng.random() < fraction else word[0], text
        )

    options = tuple(map(mutate_text, question.options))
    return replace(
        question, id=id_, family=None, question=mutate_text(question.question), options=options
    )


def main(question_count: int) -> None:
    rng = random.Random(0)
    written_questions = [
        question for question in load_questions("full") if question.origin == "written"
    ]
    for title, templates, fraction in [
        ("mostly dissimilar", written_questions, 0.5),
        ("20 templates, just under the threshold", rng.sample(written_questions, 20), 0.12),
        ("one template, nearly identical", written_questions[:1], 0.03),
    ]:
        questions = [
            mutate_question(rng.choice(templates), fraction, str(n), rng)
            for n in range(question_count)
        ]
        copies = [
            mutate_question(q, 0.03, f"copy {q.id}", rng) for q in rng.sample(questions, COPY_COUNT)
        ]
        seconds, cpu_seconds = time.perf_counter(), time.process_time()
        [duplicates] = find_near_duplicates(questions + copies)
        seconds, cpu_seconds = time.perf_counter() - seconds, time.process_time() - cpu_seconds
        detected_count = sum(duplicate.id.startswith("copy") for duplicate in duplicates)
        print(
            f"{title}: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), "
            f"{detected_count} of {COPY_COUNT} copies found"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
