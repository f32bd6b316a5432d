"""Parse the JSON object in a model's reply. A repair may change only punctuation."""

import json
import re
from typing import Any

from cseval.core.reply import Reply
from cseval.quality.validators import ValidationIssue
from cseval.scorers.extraction.answer_patterns import find_refusal
from cseval.scorers.extraction.normalization import mask_markup, mask_reasoning
from cseval.utils.embedded_json import repair_json_object
from cseval.utils.text import clip_text

MAX_REPLY_CHARS = 50_000
_MAX_OBJECT_CANDIDATES = 20
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_OBJECT_START = re.compile(r"""\{\s*["']\w+["']\s*:""")
# A field with such a name is a piece of the value before it.
_SPURIOUS_FIELD_NAME = re.compile(r"""^\W*[a-h]?\W*$|["',\[\]]""")
_RULE_BY_FINISH_REASON = {"refused": "refused", "length": "cut_off", "too_long": "too_long"}


class DraftParseError(Exception):
    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(reason)
        self.issue = ValidationIssue(rule, reason)


def parse_reply_object(reply: Reply, field: str) -> dict[str, Any]:
    """The last JSON object that has `field`. An earlier one may be a discarded attempt."""
    if reply.finish != "stop":
        reason = reply.detail or "the reply reached the token limit. Raise --max-tokens."
        raise DraftParseError(_RULE_BY_FINISH_REASON[reply.finish], clip_text(reason, 200))
    text = reply.text.strip()
    # A reply that starts with JSON has no reasoning, even if its question mentions such tags.
    text = text if text.startswith(("{", "```")) else mask_reasoning(text).strip()
    if len(text) > MAX_REPLY_CHARS:
        raise DraftParseError(
            "malformed", f"the reply is longer than {MAX_REPLY_CHARS:,} characters."
        )
    field_matches = list(
        re.finditer(rf"""(?<!\\)["'“]?\b{field}["'”]?\s{{0,9}}[:：]""", text, re.I)
    )
    starts = [
        match.start()
        for match in re.finditer(r"\{", text[: field_matches[-1].end() if field_matches else 0])
    ]
    for start in reversed(starts[-_MAX_OBJECT_CANDIDATES:]):
        value, end = repair_json_object(text, start)
        fields = {str(name).lower(): field_value for name, field_value in (value or {}).items()}
        if field in fields:
            is_lossless = _extract_alphanumerics(text[start:end]) == _extract_alphanumerics(
                json.dumps(fields, ensure_ascii=False)
            )
            if not is_lossless or any(map(_SPURIOUS_FIELD_NAME.search, fields)):
                raise DraftParseError(
                    "malformed", "the JSON can't be repaired without changing its content."
                )
            return fields
        if value is None and _OBJECT_START.match(text, start):
            raise DraftParseError("cut_off", "the JSON object is never closed.")
    if find_refusal(mask_markup(text[:300])):
        raise DraftParseError("refused", clip_text(text, 200))
    raise DraftParseError("malformed", f'the reply holds no whole JSON object with "{field}".')


def _extract_alphanumerics(source: str) -> str:
    """The content that a repair must preserve. json_repair reads "answer": "A", "C" as A."""
    text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), source)
    return "".join(filter(str.isalnum, text)).lower().replace("none", "null")
