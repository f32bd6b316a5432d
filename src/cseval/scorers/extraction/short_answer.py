"""Extract the answer to an exact-value or extraction question, by the grammar that it asks for."""

from cseval.core.identifiers import IDENTIFIER_FIELDS
from cseval.core.question import Question
from cseval.scorers.extraction import prose
from cseval.scorers.extraction.exact_value import extract_value
from cseval.scorers.extraction.fields import extract_labeled_fields
from cseval.scorers.extraction.identifiers import extract_identifiers, infer_identifier_field
from cseval.scorers.extraction.normalization import find_next_question
from cseval.scorers.extraction.types import CompletionState, ExtractedAnswer


def extract_short_answer(
    question: Question, text: str, view: str, state: CompletionState
) -> ExtractedAnswer | None:
    # A heading such as "User:" can also be part of a derivation, so the text before it must
    # contain a whole answer.
    if end := find_next_question(view):
        extracted = _extract_answer(question, text[:end], view[:end], state)
        if extracted and _is_whole_answer(question, extracted):
            return extracted
    return _extract_answer(question, text, view, state)


def _extract_answer(
    question: Question, text: str, view: str, state: CompletionState
) -> ExtractedAnswer | None:
    # A refusal, or a derivation that was truncated, does not end on a result.
    declared_only = state != "complete"
    if not question.fields:
        return _extract_unlabeled(question, text, view, declared_only)
    name = question.fields[0]
    if len(question.fields) == 1 and name in IDENTIFIER_FIELDS:
        if extracted := extract_identifiers(name, text, view, declared_only=declared_only):
            return _wrap_in_field(name, extracted)
        # Prose without an identifier is no answer, but "Answer: 89" is a wrong one.
        declared_only = True
    extracted = extract_labeled_fields(question.fields, text, question.question)
    if extracted or len(question.fields) > 1:
        return extracted
    # With one field there is nothing to distinguish, so the value needs no label.
    extracted = _extract_unlabeled(question, text, view, declared_only)
    return extracted and _wrap_in_field(name, extracted)


def _extract_unlabeled(
    question: Question, text: str, view: str, declared_only: bool
) -> ExtractedAnswer | None:
    extracted = extract_value(text, question.question, declared_only=declared_only)
    if extracted and not prose.is_sentence(str(extracted.answer)):
        return extracted
    field = infer_identifier_field(" ".join(question.fields) or question.question[-200:])
    identifiers = field and extract_identifiers(field, text, view, declared_only=declared_only)
    return identifiers or extracted


def _wrap_in_field(name: str, extracted: ExtractedAnswer) -> ExtractedAnswer:
    if not isinstance(value := extracted.answer, str):
        return extracted
    is_list = name in IDENTIFIER_FIELDS and ", " in value
    return ExtractedAnswer(
        {name: value.split(", ") if is_list else value}, "fields", extracted.span
    )


def _is_whole_answer(question: Question, extracted: ExtractedAnswer) -> bool:
    if isinstance(extracted.answer, dict):
        return len(extracted.answer) == len(question.fields)
    return extracted.rule == "declared" or (
        extracted.rule != "concluded"
        and prose.is_evident_value(str(extracted.answer), question.question)
    )
