"""The theme and the components that the report, the leaderboard and the review page share.

A page is one self-contained file. Everything put into it is escaped, and its policy lets no
script run but its own.
"""

import base64
import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import jinja2
from markupsafe import Markup

from cseval import __version__
from cseval.core.display_names import get_display_name
from cseval.core.question import LANGUAGES, Language
from cseval.utils.text import clip_text


class TemplateRenderer:
    """Renders the files in a package's templates/ directory, which extend base.html.

    Templates get `lang`, `t("English", "中文")`, `name(kind, slug)` and `heat(score)`.
    """

    def __init__(self, package: str) -> None:
        loaders = [jinja2.PackageLoader(name) for name in (package, __name__)]
        self._by_language = {lang: _create_environment(loaders, lang) for lang in LANGUAGES}

    def render(self, template: str, lang: Language, **values: Any) -> str:
        return "".join(self.render_chunks(template, lang, **values))

    def render_chunks(self, template: str, lang: Language, **values: Any) -> Iterator[str]:
        return self._by_language[lang].get_template(template).generate(values)


def _create_environment(loaders: list[jinja2.PackageLoader], lang: Language) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "lang": lang,
        "version": __version__,
        "t": lambda en, zh: zh if lang == "zh" else en,
        "name": partial(get_display_name, lang),
        "heat": _render_heat_cell,
    }
    environment.filters |= {"clip": clip_text, "count": "{:,}".format, "digest": _hash_script}
    return environment


def _render_heat_cell(score: Any, digits: int = 1) -> Markup:
    """A table cell, darker for a higher score. A page has hundreds, too many for a macro."""
    if not score or score.accuracy is None:
        return Markup('<td class="number quiet">–</td>')
    title = "{:.1f}–{:.1f}".format(*score.interval) if score.interval else ""
    return Markup(
        f'<td class="heat" style="--score:{score.accuracy:.2f}" title="{title}">'
        f"{score.accuracy:.{digits}f}</td>"
    )


def _hash_script(script: str) -> Markup:
    return Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())
