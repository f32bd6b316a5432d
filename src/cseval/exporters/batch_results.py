"""Replies from the results of a batch, as OpenAI and vLLM write them."""

import re
from typing import Any

from cseval.core.model_spec import compute_fingerprint
from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.core.reply import FinishReason, Reply
from cseval.datasets.completion_import import MatchedReplies, collect_replies, validate_reply_text
from cseval.errors import InputError
from cseval.providers import error_classification
from cseval.providers.protocol import RetryableError
from cseval.tabular.types import DataFile, Row
from cseval.utils.text import clip_text, replace_surrogates

_FEW_SHOT_SUFFIX = re.compile(r"-[0-9a-f]{10}_([0-9]{1,6})$")
_FINISHES: dict[str, FinishReason] = {
    "policy": "refused",
    "refused": "refused",
    "too_long": "too_long",
}


def compute_custom_id(question: Question, few_shot: int = 0) -> str:
    """Many sets number their questions from 1, so the id alone could match the wrong set."""
    digest = compute_fingerprint([question.id, render_prompt(question)])[:10]
    return f"{question.id[:48]}-{digest}" + f"_{few_shot}" * bool(few_shot)


def read_few_shot_count(file: DataFile, rows: list[Row]) -> int:
    """The number of worked examples in the requests, which results record only in `custom_id`."""
    matches = (_FEW_SHOT_SUFFIX.search(str(row.values.get("custom_id"))) for row in rows)
    count, *others = sorted({int(match[1]) if match else 0 for match in matches})
    if others:
        raise InputError(
            f"{file} has results of requests with --few-shot {count} and {others[0]}. "
            "Score each batch separately."
        )
    return count


def is_batch(rows: list[Row]) -> bool:
    return bool(rows) and "custom_id" in rows[0].values


def read_results(
    file: DataFile, rows: list[Row], questions: list[Question], few_shot: int, *, among_sets: bool
) -> MatchedReplies:
    """With `among_sets`, a result for an unknown question belongs to another data set."""
    ids = {compute_custom_id(question, few_shot): question.id for question in questions}
    named = [(str(row.values.get("custom_id")), _parse_reply(row)) for row in rows]
    # A failure gives way to a later try that worked, whichever comes first in the file.
    answered = {name for name, reply in named if reply.finish != "failed"}
    kept = [
        (ids.get(name, name), reply)
        for name, reply in named
        if (reply.finish != "failed" or name not in answered) and (name in ids or not among_sets)
    ]
    return collect_replies(file, questions, kept)


def _parse_reply(row: Row) -> Reply:
    from cseval.providers.openai import parse_completion

    error, response = row.values.get("error"), row.values.get("response")
    if "custom_id" not in row.values or not (error or isinstance(response, dict)):
        raise row.create_error(
            "a batch result needs a 'custom_id', and a 'response' or an 'error'. "
            "If these are the requests, run them first."
        )
    response = response if isinstance(response, dict) else {}
    status, body = str(response.get("status_code", "400" if error else "200")), response.get("body")
    if error or status != "200" or (isinstance(body, dict) and body.get("error")):
        return _parse_failure(status, error or body)
    try:
        reply = parse_completion(body)
        reply.clamp_token_counts()
        reply.text = validate_reply_text(row, reply.text)
        reply.reasoning = replace_surrogates(reply.reasoning)
        reply.detail = reply.detail and _clip_message(reply.detail)
        reply.model = reply.model and _clip_message(reply.model)
    except RetryableError as retry:
        return Reply(finish="failed", detail=_clip_message(str(retry)))
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        return Reply(finish="failed", detail="the result is not a chat completion")
    return reply


def _parse_failure(status: str, error: Any) -> Reply:
    description = error_classification.describe_error(error)
    code = int(status[:3]) if status.isdecimal() else 400
    meaning = error_classification.classify_error(code, description, host="", wait=0)
    if meaning == "too_long" and error_classification.is_max_tokens_error(description):
        return Reply(finish="failed", detail=f"Lower --max-tokens. {_clip_message(description)}")
    return Reply(finish=_FINISHES.get(meaning, "failed"), detail=_clip_message(description))


def _clip_message(text: str) -> str:
    return clip_text(replace_surrogates(text), 400)
