"""Compiles an untrusted Sigma rule to SQL, under limits. Importing this needs the extra `agent`.

Rules are built from parsed YAML with pySigma's safe policy and one fixed pipeline, so no file,
template, plug-in or network feature of pySigma is reachable.
"""

import json
import re
import time
from dataclasses import replace
from itertools import accumulate
from typing import Any

import re2
import yaml
from sigma.backends.sqlite.sqlite import sqliteBackend
from sigma.collection import SigmaCollection
from sigma.policy.profiles import SafePolicy
from sigma.policy.regex_engine import RE2RegexEngine
from sigma.processing.conditions import LogsourceCondition
from sigma.processing.pipeline import ProcessingItem, ProcessingPipeline
from sigma.processing.transformations import SetStateTransformation
from sigma.rule import SigmaRule

from cseval.environments.base import ToolError
from cseval.environments.detection.catalog import LOG_SOURCES
from cseval.environments.detection.limits import (
    MAX_CONDITION_CHARACTERS,
    MAX_CONDITION_DEPTH,
    MAX_CORRELATION_OPERANDS,
    MAX_CORRELATIONS,
    MAX_DOCUMENTS,
    MAX_MODIFIERS,
    MAX_YAML_DEPTH,
    TIMEOUT_SECONDS,
)

_POLICY = replace(SafePolicy, max_condition_nodes=2_000, max_modifier_growth=5_000)
_MAX_SQL_CHARACTERS_PER_CHARACTER = 20


class _BoundedRegexEngine(RE2RegexEngine):
    """pySigma validates each regular expression by compiling it, and re2 caches the results."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline, self._options = deadline, re2.Options()
        self._options.max_mem, self._options.log_errors = 2**20, False

    def compile(self, pattern: str, flags: int = 0) -> Any:
        """`flags` is ignored, as it does not affect validity."""
        if time.thread_time() > self._deadline:
            raise ToolError("rule takes too long to compile. Use fewer regular expressions.")
        return re2.compile(pattern, self._options)


class _BoundedBackend(sqliteBackend):
    """Stops early when modifiers such as cidr and windash multiply a rule's values."""

    remaining_nodes: int
    # In CPU time. One IPv6 range can take 50 ms to convert.
    deadline: float

    def convert_condition(self, cond: Any, state: Any) -> Any:
        self.remaining_nodes -= 1
        if self.remaining_nodes < 0 or time.thread_time() > self.deadline:
            raise ToolError("rule expands to too many comparisons. Use fewer values or modifiers.")
        return super().convert_condition(cond, state)


def compile_rule(text: str, max_characters: int, timeout_factor: int = 1) -> list[dict[str, Any]]:
    """The backend's Zircolite-format entries for the rules in `text` that raise alerts."""
    if len(text) > max_characters:
        raise ToolError(f"rule has {len(text):,} characters; the limit is {max_characters:,}.")
    deadline = time.thread_time() + TIMEOUT_SECONDS * timeout_factor
    try:
        policy = replace(_POLICY, regex_engine=_BoundedRegexEngine(deadline))
        collection = SigmaCollection.from_dicts(_load_documents(text), policy=policy)
        backend: Any = _BoundedBackend(_create_pipeline(), collate_nocase=True)  # type: ignore[no-untyped-call]
        backend.remaining_nodes, backend.deadline = max_characters // 4, deadline
        for rule in collection.rules:
            if isinstance(rule, SigmaRule):
                _check_fields(_get_table(rule), backend.required_fields(rule))
        entries: list[dict[str, Any]] = json.loads(backend.convert(collection, "zircolite"))
    except ToolError:
        raise
    # On malformed rules pySigma also raises built-in exceptions of many types.
    except Exception as error:
        # A YAML escape can put a lone surrogate in the message.
        message = str(error)[:500].encode(errors="replace").decode()
        raise ToolError(f"Invalid rule: {message}") from None
    max_sql_characters = _MAX_SQL_CHARACTERS_PER_CHARACTER * max_characters
    if sum(len(sql) for entry in entries for sql in entry["rule"]) > max_sql_characters:
        raise ToolError(f"rule expands to over {max_sql_characters:,} characters of SQL.")
    for entry in entries:
        for table, fields in entry.get("correlation_plan", {}).get("required_fields", {}).items():
            _check_fields(table, fields)
    if not entries:
        raise ToolError("rule holds no Sigma rule that raises alerts.")
    return entries


def _check_fields(table: str, fields: list[str]) -> None:
    columns = LOG_SOURCES[table].columns
    for field in fields:
        if field.lower() not in map(str.lower, columns):
            raise ToolError(f"{table} has no field {field[:80]!r}. Fields: {', '.join(columns)}.")


def _load_documents(text: str) -> list[Any]:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise ToolError(f"rule is nested more than {MAX_YAML_DEPTH} levels deep.")
        if isinstance(event, yaml.AliasEvent):
            raise ToolError("YAML aliases are not allowed. Quote a value that starts with *.")
    documents = [document for document in yaml.safe_load_all(text) if document is not None]
    if len(documents) > MAX_DOCUMENTS:
        raise ToolError(f"rule has {len(documents)} documents; the limit is {MAX_DOCUMENTS}.")
    for document in documents:
        _check_document(document)
    if sum("correlation" in document for document in documents) > MAX_CORRELATIONS:
        raise ToolError(f"rule has more than {MAX_CORRELATIONS} correlations.")
    return documents


def _check_document(document: Any) -> None:
    if not isinstance(document, dict) or "action" in document or "filter" in document:
        raise ToolError(
            "Each YAML document must be a detection or correlation rule. Collection actions and "
            "filter documents are not supported."
        )
    document.setdefault("title", "Untitled")
    body = document.get("correlation", document.get("detection"))
    if not isinstance(body, dict):
        raise ToolError("Each YAML document needs a detection or correlation mapping.")
    condition = str(body.get("condition", ""))
    depth = max(accumulate((char == "(") - (char == ")") for char in condition), default=0)
    if len(condition) > MAX_CONDITION_CHARACTERS or depth > MAX_CONDITION_DEPTH:
        raise ToolError(
            f"condition exceeds {MAX_CONDITION_CHARACTERS:,} characters or "
            f"{MAX_CONDITION_DEPTH} levels of parentheses. Use '1 of name_*'."
        )
    if "correlation" in document:
        operand_count = len(re.findall(r"\b(?:and|or)\b", condition)) + 1
        if max(operand_count, len(body.get("rules") or ())) > MAX_CORRELATION_OPERANDS:
            raise ToolError(f"A correlation has more than {MAX_CORRELATION_OPERANDS} operands.")
    else:
        _check_modifiers(body)
        for name, selection in body.items():
            items = selection if isinstance(selection, list) else [selection]
            if name != "condition" and not all(isinstance(item, dict) for item in items):
                raise ToolError(f"Each value of {str(name)[:80]!r} needs a field name.")


def _check_modifiers(node: Any) -> None:
    if isinstance(node, dict):
        if any(str(key).count("|") > MAX_MODIFIERS for key in node):
            raise ToolError(f"A field has more than {MAX_MODIFIERS} modifiers.")
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _check_modifiers(child)


def _get_table(rule: SigmaRule) -> str:
    table = rule.logsource.category or rule.logsource.service
    if table in LOG_SOURCES:
        expected = LOG_SOURCES[table].logsource
        if all(getattr(rule.logsource, key) == value for key, value in expected.items()):
            return table
    choices = "; ".join(json.dumps(source.logsource) for source in LOG_SOURCES.values())
    raise ToolError(f"Unknown logsource. Use one of: {choices}.")


def _create_pipeline() -> ProcessingPipeline:
    items = [
        ProcessingItem(
            SetStateTransformation("table", table),
            rule_conditions=[
                LogsourceCondition(*map(source.logsource.get, ("category", "product", "service")))
            ],
        )
        for table, source in LOG_SOURCES.items()
    ]
    return ProcessingPipeline(items)
