"""Seed a generator, and convert its output to a Question in each language."""

from random import Random
from typing import Any, get_args

from cseval.core.model_spec import compute_fingerprint
from cseval.core.question import LANGUAGES, Difficulty, Question
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.generators.types import (
    BilingualText,
    DetectionRule,
    ExactValue,
    Extraction,
    GeneratedQuestion,
    Generator,
    MultipleAnswer,
    Option,
    ResampleError,
    SingleChoice,
    SqlQuery,
    TrueFalse,
)

DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)
_MAX_ATTEMPTS = 500


def build_pair(generator: Generator, seed: int, index: int) -> tuple[Question, Question]:
    """The English and the Chinese question. The difficulty cycles with `index`."""
    identity = [generator.name, generator.version, seed, index]
    difficulty = DIFFICULTIES[index % len(DIFFICULTIES)]
    # Hashed, so that adjacent seeds are independent and an id does not reveal the RNG seed.
    # The salts "dice" and "id" determine every released question and must not change.
    generated, options, shared_fields = sample_question(
        generator, Random(compute_fingerprint(["dice", identity])), difficulty
    )
    name = f"{generator.name}-v{generator.version}-{compute_fingerprint(['id', identity])[:12]}"
    english, chinese = (
        Question(
            id=f"{name}-{language}",
            language=language,
            category=SUBCATEGORIES[generator.subcategory].parent,
            subcategory=generator.subcategory,
            question=getattr(generated.question, language).strip(),
            options=tuple(getattr(option, language) for option in options),
            level=generator.level,
            skill=generator.skill,
            scenario=generator.scenario,
            difficulty=difficulty,
            topic=generator.topic,
            explanation=getattr(generated.explanation, language).strip(),
            source=generator.source,
            origin="generated",
            family=generator.name,
            **shared_fields,
        )
        for language in LANGUAGES
    )
    return english, chinese


def sample_question(
    generator: Generator, rng: Random, difficulty: Difficulty
) -> tuple[GeneratedQuestion, list[BilingualText], dict[str, Any]]:
    """A valid GeneratedQuestion, its shuffled options, and the language-independent fields."""
    for _ in range(_MAX_ATTEMPTS):
        try:
            generated = generator.generate_question(rng, difficulty)
            return generated, *_build_answer_fields(generated, rng)
        except ResampleError:
            continue
    raise RuntimeError(
        f"Generator {generator.name!r} produced no valid question with difficulty={difficulty!r} "
        f"in {_MAX_ATTEMPTS} attempts. Each raised ResampleError or had invalid options: "
        "four distinct options, at least one correct, are required."
    )


def _build_answer_fields(
    generated: GeneratedQuestion, rng: Random
) -> tuple[list[BilingualText], dict[str, Any]]:
    match generated.answer:
        case SingleChoice(correct, distractors):
            first, *others = dict.fromkeys(map(_to_bilingual_text, (correct, *distractors)))
            return _build_choice_fields(
                "single", [(first, True), *((option, False) for option in others[:3])], rng
            )
        case MultipleAnswer(options):
            return _build_choice_fields(
                "multiple",
                [(_to_bilingual_text(option), is_correct) for option, is_correct in options],
                rng,
            )
        case TrueFalse(bool(value)):
            return [], {"type": "true_false", "answer": value}
        case Extraction(fields):
            return [], {"type": "extraction", "fields": tuple(fields), "answer": fields}
        case ExactValue(value):
            return [], _build_executable_fields("value", str(value))
        case DetectionRule(checker, solution, _, positives, negatives):
            cases = {
                "match": list(map(_encode_sample, positives)),
                "ignore": list(map(_encode_sample, negatives)),
            }
            return [], _build_executable_fields(checker, {"solution": solution, **cases})
        case SqlQuery(solution, databases):
            tables = ({"|".join(map(str, row)) for row in rows} for rows in databases.values())
            cases = {
                "databases": list(databases),
                "rows": ["\n".join(sorted(table)) for table in tables],
            }
            return [], _build_executable_fields("sql", {"solution": solution, **cases})
    raise TypeError(
        "GeneratedQuestion.answer must be an answer type of cseval.generators.types, "
        f"such as ExactValue, not {generated.answer!r}."
    )


def _build_choice_fields(
    question_type: str, options: list[tuple[BilingualText, bool]], rng: Random
) -> tuple[list[BilingualText], dict[str, Any]]:
    rng.shuffle(options)
    texts = [text for text, _ in options]
    letters = "".join(
        letter for letter, (_, is_correct) in zip("ABCD", options, strict=False) if is_correct
    )
    if (
        not letters
        or len(texts) != 4
        or any(len(set(translations)) < 4 for translations in zip(*texts, strict=True))
    ):
        raise ResampleError
    return texts, {"type": question_type, "answer": letters}


def _build_executable_fields(checker: str, answer: object) -> dict[str, Any]:
    return {"type": "experimental", "checker": checker, "answer": answer}


def _to_bilingual_text(option: Option) -> BilingualText:
    return option if isinstance(option, BilingualText) else BilingualText(option, option)


def _encode_sample(sample: str | bytes) -> str:
    return sample.hex() if isinstance(sample, bytes) else sample
