"""The prompts that ask for drafts, from files that a workspace can override."""

import random
from collections.abc import Sequence
from pathlib import Path
from string import Template

import msgspec
import rtoml

from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, open_workspace
from cseval.core.question import CHOICE_TYPES, LANGUAGES, Language, Question, QuestionType
from cseval.errors import InputError
from cseval.utils.text import clip_text

_TEMPLATE_DIRECTORY_NAME = "templates"
_BUNDLED_DIRECTORY = Path(__file__).with_name(_TEMPLATE_DIRECTORY_NAME)

TemplateVariants = dict[str, list[str]]


class PromptTemplates:
    def __init__(self, workspace: Path) -> None:
        self.entries = {language: _load_templates(workspace, language) for language in LANGUAGES}

    def create_builder(self, language: Language, seed: object) -> PromptBuilder:
        return PromptBuilder(self.entries[language], random.Random(str(seed)))


class PromptBuilder:
    """Renders the parts of one prompt. The seed determines the template variants."""

    def __init__(self, entries: TemplateVariants, rng: random.Random) -> None:
        self._entries, self.rng = entries, rng

    def render_template(self, name: str, **values: str) -> str:
        return Template(self.rng.choice(self._entries[name])).substitute(values)

    def render_instruction(self, type: QuestionType) -> str:
        # Without an explicit truth value, models write mostly true statements.
        name = self.rng.choice(["true", "false"]) if type == "true_false" else type
        return self.render_template(f"task.{name}")

    def render_reply_format(
        self, type: QuestionType, category_names: Sequence[str], *, quote: bool = False
    ) -> str:
        names = ["statement" if type == "true_false" else "question"]
        names += ["options"] * (type in CHOICE_TYPES) + [type, "explanation"]
        names += ["quote"] * quote + ["topic"] + ["subcategory"] * (len(category_names) > 1)
        fields = [
            self.render_template(f"reply.{name}", subcategories=", ".join(category_names))
            for name in names
        ]
        return self.render_template(
            "reply.frame", fields="\n".join(f"- {field}" for field in fields)
        )


def format_with_answer(question: Question) -> str:
    """The question with its options, answer and explanation, as plain text."""
    key = question.answer
    label = "答案：" if question.language == "zh" else "Answer: "
    options = zip(question.letters, question.options, strict=True)
    lines = [question.question, *(f"{letter}. {text}" for letter, text in options)]
    lines.append(label + (key if isinstance(key, str) else msgspec.json.encode(key).decode()))
    return "\n".join([*lines, question.explanation or ""]).strip()


def copy_templates(workspace: DirectoryPath = DEFAULT_WORKSPACE) -> list[Path]:
    """Put the prompts into the workspace to be edited. Files that are already there stay."""
    with open_workspace(workspace, create=True) as store:
        paths = [
            store.directory / _TEMPLATE_DIRECTORY_NAME / f"{language}.toml"
            for language in LANGUAGES
        ]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            path.write_bytes((_BUNDLED_DIRECTORY / path.name).read_bytes())
    return paths


def _load_templates(workspace: Path, language: Language) -> TemplateVariants:
    entries = _read_template_file(_BUNDLED_DIRECTORY / f"{language}.toml")
    path = workspace / _TEMPLATE_DIRECTORY_NAME / f"{language}.toml"
    for name, variants in (_read_template_file(path) if path.exists() else {}).items():
        if name not in entries or not variants:
            raise InputError(
                f"{path}: {clip_text(name)} is empty or is not the name of a template."
            )
        required_placeholders = set(Template(entries[name][0]).get_identifiers())
        for template in map(Template, variants):
            if not template.is_valid() or set(template.get_identifiers()) != required_placeholders:
                names = (
                    ", ".join(f"${placeholder}" for placeholder in sorted(required_placeholders))
                    or "none"
                )
                raise InputError(
                    f"{path}: {name} must use exactly these placeholders: {names}. "
                    "Write $$ for a dollar sign."
                )
        entries[name] = variants
    return entries


def _read_template_file(path: Path) -> TemplateVariants:
    try:
        parsed = rtoml.loads(path.read_text(encoding="utf-8-sig"))
        tables = msgspec.convert(parsed, dict[str, dict[str, str | list[str]]])
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path} must be UTF-8 TOML with tables of texts: {error}") from error
    return {
        f"{table}.{name}": [entry] if isinstance(entry, str) else entry
        for table, entries in tables.items()
        for name, entry in entries.items()
    }
