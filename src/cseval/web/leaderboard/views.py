"""A board's pages. They need no server, so a static copy is made from the same ones."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlencode

import msgspec

from cseval.analysis.comparison import format_p_value
from cseval.core.display_names import get_display_name
from cseval.core.question import LANGUAGES, Language
from cseval.leaderboard.board import Board
from cseval.leaderboard.ranking import Standings
from cseval.leaderboard.schemas import OVERALL, ApiError, Entry, Figure, MetricScore, Place
from cseval.leaderboard.slice_suppression import MIN_SLICE_SIZE
from cseval.leaderboard.submitters import MAX_NAME_CHARS
from cseval.rendering import TemplateRenderer
from cseval.rendering.chart import Point, render_chart
from cseval.report.metric_labels import format_interval, get_metric_label
from cseval.report.run_groups import PlainScore, ScoreCell
from cseval.web.leaderboard.error_translations import translate_error

# Takes a page's name and its parameters.
Link = Callable[..., str]

_RENDERER = TemplateRenderer("cseval.web")
_CACHE_SIZE = 256
_MAX_LABEL_CHARS = 32


@lru_cache(8192)
def build_served_link(page: str, /, **parameters: object) -> str:
    """Every page is at the top level and links are relative, so any path prefix works."""
    return f"{page}?{urlencode({name: v for name, v in parameters.items() if v != ''})}"


class Views:
    """The board at one revision. Its public pages are made once."""

    def __init__(self, board: Board, link: Link = build_served_link) -> None:
        self.sets, self._link = board.sets.all(), link
        self.get_standings = lru_cache(None)(board.get_standings)
        self.render_leaderboard = lru_cache(_CACHE_SIZE)(self._render_leaderboard)
        self.render_history = lru_cache(_CACHE_SIZE // 8)(self._render_history)
        self.encode_ranking = lru_cache(_CACHE_SIZE // 4)(self._encode_ranking)

    def render_page(
        self,
        page: str,
        lang: Language,
        parameters: dict[str, object],
        /,
        root: str = "",
        **values: Any,
    ) -> bytes:
        """`parameters` are this page's query parameters. `root` leads to the top level."""
        [other] = set(LANGUAGES) - {lang}

        def build_link(target: str, /, lang: Language = lang, **query: object) -> str:
            return root + self._link(target, lang=lang, **query)

        return _RENDERER.render(
            f"board/{page}.html",
            lang,
            page=page,
            page_parameters=parameters,
            sets=self.sets,
            served=self._link is build_served_link,
            link=build_link,
            translation=build_link("./" if page == "error" else page, lang=other, **parameters),
            slice_name=partial(_format_slice_name, lang),
            format_metric_name=partial(_format_metric_name, lang),
            get_ranked_score=_get_ranked_score,
            format_score_interval=_format_score_interval,
            translate_error=partial(translate_error, lang),
            **values,
        ).encode()

    def render_error(self, lang: Language, error: ApiError, depth: int) -> bytes:
        """`depth` is the number of directories in the requested path."""
        return self.render_page("error", lang, {}, root="../" * depth, error=error)

    def render_entry(self, lang: Language, entry: Entry, viewer: str | None = None) -> bytes:
        standings = self.get_standings(entry.set)
        ranked_entry = standings.rank_entries().get(entry.id)
        return self.render_page(
            "entry",
            lang,
            {"id": entry.id},
            entry=entry,
            standings=standings,
            ranked_entry=ranked_entry,
            feedback=None if ranked_entry else standings.get_feedback_score(entry),
            rank_slice=partial(_compute_slice_rank, standings),
            own=viewer == entry.submitter,
            min_slice_size=MIN_SLICE_SIZE,
            max_name_chars=MAX_NAME_CHARS,
        )

    def _render_leaderboard(self, lang: Language, name: str, sort: str, page: int) -> bytes:
        standings = self.get_standings(name)
        return self.render_page(
            "leaderboard",
            lang,
            {"set": name, "sort": sort, "page": page},
            ranking=standings.get_page(sort, page),
            hosted=standings.set,
            columns=_select_columns(standings, sort),
            format_p_value=format_p_value,
        )

    def _render_history(self, lang: Language, name: str, sort: str) -> bytes:
        standings = self.get_standings(name)
        records = standings.list_record_scores(sort)
        record_ids = {ranked_entry.entry.id for ranked_entry in records}
        points = []
        for ranked_entry in standings.rank_entries(sort).values():
            entry, score = ranked_entry.entry, _get_ranked_score(ranked_entry)
            line = (score.interval, "best") if entry.id in record_ids else ()
            label = _format_point_label(lang, entry)
            # The axis has no ticks within a minute.
            submitted = entry.submitted.replace(second=0)
            points.append(Point(label, submitted, score.accuracy or 0, *line))
        metric = records[0].metric if records else None
        y_title = _format_metric_name(lang, metric) if metric else _format_slice_name(lang, sort)
        x_title = "提交时间（UTC）" if lang == "zh" else "Submitted (UTC)"
        return self.render_page(
            "history",
            lang,
            {"set": name, "sort": sort},
            hosted=standings.set,
            records=records,
            split=standings.get_split(sort),
            draw_chart=partial(
                render_chart, points, scale="date", x_title=x_title, y_title=y_title
            ),
        )

    def _encode_ranking(self, name: str, sort: str, page: int) -> bytes:
        return msgspec.json.encode(self.get_standings(name).get_page(sort, page))


class LiveViews:
    """Call it for the views of the board as it is now."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._get_views = lru_cache(1)(lambda revision: Views(board))

    def __call__(self) -> Views:
        return self._get_views(self._board.get_revision())


def _compute_slice_rank(standings: Standings, sort: str, score: Figure) -> int:
    """An entry's page has a rank in every slice, and sorting them all would be far slower."""
    others = (entry.scores.get_slice(sort) for entry in standings.entries if entry.scores)
    return 1 + sum(other.correct > score.correct for other in others)


def _select_columns(standings: Standings, sort: str) -> list[str]:
    """The languages and categories; or, inside a category, its subcategories."""
    slices = standings.set.slices
    parent = sort if sort.startswith("category:") else slices.get(sort, OVERALL)
    children = [name for name, _ in standings.set.outline if slices[name] == parent]
    return [name for name in dict.fromkeys([OVERALL, parent, *children]) if name != sort]


def _get_ranked_score(ranked_entry: Place) -> ScoreCell:
    metric = ranked_entry.metric
    return PlainScore(metric.value, metric.interval) if metric else ranked_entry.score


def _format_score_interval(score: ScoreCell, metric: MetricScore | None) -> str:
    return format_interval(score.interval, metric.name if metric else None)


def _format_metric_name(lang: Language, metric: MetricScore) -> str:
    return get_metric_label(metric.name, lang, lower_is_better=metric.lower_is_better)


def _format_point_label(lang: Language, entry: Entry) -> str:
    """A chart truncates a long label at its end, which is where models' names differ."""
    prefix = ("（评分不全）" if lang == "zh" else "(Incomplete) ") * entry.incomplete
    max_chars = _MAX_LABEL_CHARS - len(prefix)
    name = entry.name if len(entry.name) <= max_chars else f"…{entry.name[1 - max_chars :]}"
    return prefix + name


def _format_slice_name(lang: Language, sort: str, short: bool = False) -> str:
    tag, _, slug = sort.partition(":")
    if sort == OVERALL:
        return "总分" if lang == "zh" else "Overall"
    return get_display_name(lang, "short" if short and tag == "category" else tag, slug)
