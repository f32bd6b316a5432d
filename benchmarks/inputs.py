"""Seeded questions, replies, documents and board entries for the timing benchmarks."""

import json
import re
from functools import cache
from itertools import count, islice
from random import Random

from msgspec.structs import replace

import cseval
from cseval.core.prompt_templates import get_truth_words
from cseval.generators import load_bundled_generators
from cseval.leaderboard.submission_scoring import encode_scores

_WORD = re.compile(r"[一-鿿]{1,2}|\w+")
_ANSWER_TEMPLATES = {
    "en": ["Answer: {}", "**Final answer: {}**", "So the answer is {}", "{}"],
    "zh": ["答案：{}", "**最终答案：{}**", "因此，答案是 {}", "{}"],
}


@cache
def _load_written_questions():
    return [q for q in cseval.load_questions("full") if q.origin == "written"]


@cache
def _load_words(language):
    stems = (q.question for q in _load_written_questions() if q.language == language)
    return _WORD.findall(" ".join(stems))


def compute_pair_count(question_count):
    """The number of pairs per generator that gives at least `question_count` questions."""
    return -(-question_count // (2 * len(load_bundled_generators())))


def sample_generated_questions(question_count, seed):
    questions = cseval.generate(seed, compute_pair_count(question_count))
    pairs = list(zip(questions[::2], questions[1::2], strict=True))
    return [q for pair in Random(seed).sample(pairs, question_count // 2) for q in pair]


def create_questions(question_count, seed):
    """As in `full`, half are generated. The rest are written, with half their words replaced."""
    rng = Random(seed)

    def mutate_text(text, language):
        words = _load_words(language)
        return _WORD.sub(lambda word: rng.choice(words) if rng.random() < 0.5 else word[0], text)

    def iterate_mutated_questions():
        families = {}
        for question in _load_written_questions():
            families.setdefault(question.family, []).append(question)
        for copy_index in count():
            for family in rng.sample(list(families.values()), len(families)):
                for q in family:
                    yield replace(
                        q,
                        id=f"{copy_index}-{q.id}",
                        family=f"{copy_index}-{q.family}",
                        question=mutate_text(q.question, q.language),
                        options=tuple(
                            f"{mutate_text(option, q.language)} {rng.randrange(10**6)}"
                            for option in q.options
                        ),
                    )

    questions = sample_generated_questions(question_count // 2, seed)
    # Two subjective questions, so that the smallest set needs a judge too.
    subjective = islice((q for q in iterate_mutated_questions() if q.type == "subjective"), 2)
    questions += [replace(q, id=f"first-{q.id}") for q in subjective]
    questions += islice(iterate_mutated_questions(), question_count - len(questions))
    # A canary marks them as published, so that `diagnose` checks for contamination.
    return [replace(question, canary="A benchmark's") for question in questions]


def generate_answer(question, accuracy, rng):
    """The key with probability `accuracy`, or else a guess. Code answers are always correct."""
    key, is_known = question.answer, rng.random() < accuracy
    if question.checker not in (None, "value"):
        return f"```\n{key['solution']}\n```"
    if isinstance(key, dict):
        values = {name: v if isinstance(v, str) else ", ".join(v) for name, v in key.items()}
        return "\n".join(f"{name}: {v if is_known else 'unknown'}" for name, v in values.items())
    if isinstance(key, bool):
        return get_truth_words(question)[key != is_known]
    return key if is_known else rng.choice(question.letters or ["unknown"])


def generate_replies(questions, accuracy, seed):
    """Replies by question id: about 600 characters of reasoning, and then the answer."""
    rng, replies, written = Random(f"{seed} {accuracy}"), {}, _load_written_questions()
    for question in questions:
        explanations = [question.explanation, *(rng.choice(written).explanation for _ in range(3))]
        answer = generate_answer(question, accuracy, rng)
        if question.type not in ("extraction", "subjective") and "\n" not in answer:
            answer = rng.choice(_ANSWER_TEMPLATES[question.language]).format(answer)
        replies[question.id] = "\n\n".join([*(text[:300] for text in explanations if text), answer])
    return replies


def write_rows(path, column, values_by_id):
    rows = ({"id": id_, column: value} for id_, value in values_by_id.items())
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_submission(path, questions, accuracy, rng):
    rows = [{"question_id": q.id, "answer": generate_answer(q, accuracy, rng)} for q in questions]
    path.write_text(json.dumps(rows))


def write_documents(directory, draft_count, seed):
    """Markdown files of ten sections. A section is a passage, and gives five drafts."""
    rng, section_count = Random(seed), draft_count // 5
    directory.mkdir()
    for start in range(0, section_count, 10):
        language = rng.choice(["en", "zh"])
        words, separator = _load_words(language), " " if language == "en" else ""
        sections = [
            f"## Section {index}\n\n"
            + "\n\n".join(separator.join(rng.choices(words, k=50)) + "." for _ in range(3))
            for index in range(start, min(start + 10, section_count))
        ]
        (directory / f"{start}.md").write_text("\n\n".join(sections))


def fill_entries(board, set_name, entry_count, rng):
    """Insert entries until `board` has `entry_count`, and publish all of them.

    They are copies of its first entry, an hour apart, with accuracies of 45% to 90%.
    """
    hosted, slices = board.sets.get_questions(set_name), board.sets.get(set_name).slices
    samples = [
        bytes(rng.random() < percent / 100 for _ in hosted.questions)
        for percent in range(45, 95, 5)
    ]
    scores = {correctness: encode_scores(hosted, correctness, slices)[0] for correctness in samples}
    with board._store.open_transaction() as db:
        for index in range(len(board.entries.all()), entry_count):
            entry_id, correctness = rng.randbytes(16).hex(), rng.choice(samples)
            db.execute(
                "INSERT INTO entries SELECT ?3, set_name, submitter, ?1 + 1, 'model-' || ?1, "
                "notes, datetime(submitted, ?1 || ' hours') || '+00:00', answered, 0, 0, judge, "
                "?2, NULL, NULL, 0 FROM entries WHERE attempt = 1",
                (index, scores[correctness], entry_id),
            )
            db.execute("INSERT INTO uploads VALUES (?, '', ?, x'')", (entry_id, correctness))
        db.execute("UPDATE entries SET published = 1")
