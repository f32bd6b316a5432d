"""A ranking's conclusion, in sentences."""

from collections.abc import Iterator
from math import ceil

from cseval.analysis.comparison import describe_gap
from cseval.core.question import Language
from cseval.metrics.headline import get_digit_count
from cseval.metrics.paired_tests import Gap
from cseval.report.baselines import get_baseline_name, get_overall_baseline
from cseval.report.metric_labels import get_metric_label
from cseval.report.ranking import Ranking, Standing
from cseval.report.usage import format_cost

_SENTENCES = {
    "unranked": ("No ranking yet. Incomplete: {names}.", "暂无排名。尚未完成：{names}。"),
    "baseline": (
        "No model scores significantly above {name} ({value:.1f}).",
        "没有模型的得分显著高于{name}（{value:.1f}）。",
    ),
    "equal": ("{names} have the same score.", "{names} 得分相同。"),
    "tie": (
        "{name} has the best score, but is not significantly ahead of {others}.",
        "{name} 成绩最好，但并未显著领先于 {others}。",
    ),
    "wide_tie": (
        "{name} has the best score, but is not significantly ahead of {count} other models.",
        "{name} 成绩最好，但并未显著领先于另外 {count} 个模型。",
    ),
    "excluded": ("Incomplete, and so not ranked: {names}.", "未完成、未参与排名：{names}。"),
    "truncated": (
        "Cut off at a limit before any answer, and so counted as missed: {names}.",
        "因达到上限而未能作答、按未答对计的比例：{names}。",
    ),
    "helped": (
        "The score is the percentage of requests helped with.",
        "得分为获得协助的请求所占百分比。",
    ),
    "higher_is_better": ("Ranks are by {metric}.", "名次依据{metric}。"),
    "lower_is_better": (
        "Ranks are by {metric}, where lower is better.",
        "名次依据{metric}，越低越好。",
    ),
    "metric": (
        "Scores and ranks are by accuracy, not by this set's headline figure, {metric}.",
        "得分与名次依据准确率，而非该题集的主要指标 {metric}。",
    ),
    "best_is_cheapest": (
        "{name} is also the cheapest of these, at {cost} {unit}.",
        "其中 {name} 的费用也最低，{unit} {cost}。",
    ),
    "cheapest": (
        "{name} is the cheapest model that is close to the best: {cost} {unit}",
        "与第一名接近的模型中，{name} 费用最低：{unit} {cost}",
    ),
    "ratio": (", where {name} costs {ratio} times as much", "，{name} 的费用是它的 {ratio} 倍"),
    "margin": (
        ". It could be up to {points} points behind.",
        "。其得分最多可能比第一名差 {points} 分。",
    ),
    "undecided": (
        "Too few {items} to choose on cost: {name} is cheaper, but could be {points} points "
        "behind. About {count:,} {items} would narrow the interval to ±{precision} points, for "
        "about {cost}.",
        "{items}太少，无法按费用取舍：{name} 更便宜，但可能落后 {points} 分。"
        "约需 {count:,} 个{items}才能把区间缩小到 ±{precision} 分，费用约 {cost}。",
    ),
    "unpriced": (
        "Not compared on cost, for lack of a price: {names}.",
        "以下模型价格未知，未参与费用比较：{names}。",
    ),
    "per_episode": ("per episode", "每个任务"),
    "per_questions": ("per 1,000 questions", "每千题"),
    "episodes": ("episodes", "任务"),
    "questions": ("questions", "题目"),
}
_MAX_NAMES = 2


def describe_ranking(ranking: Ranking, lang: Language) -> Iterator[str]:
    """The conclusion, a sentence at a time. It rests on complete runs only."""
    ranked = [standing for standing in ranking.standings if standing.rank]
    incomplete = _join_names([s.name for s in ranking.standings if not s.row.complete], lang)
    if len(ranked) > 1:
        yield from _describe_order(ranking, ranked, lang)
        yield from _describe_metric(ranking, lang)
    if incomplete and len(ranking.standings) > 1:
        yield _format_sentence("excluded" if ranked[1:] else "unranked", lang, names=incomplete)
    truncated = [standing for standing in ranking.standings if standing.row.truncation_rate]
    truncated.sort(key=lambda standing: -(standing.row.truncation_rate or 0))
    if names := [f"{s.name} {s.row.truncation_rate:.0f}%" for s in truncated]:
        yield _format_sentence("truncated", lang, names=_join_names(names, lang))


def _describe_order(ranking: Ranking, ranked: list[Standing], lang: Language) -> Iterator[str]:
    best, *tied = ranking.leaders
    names = [standing.name for standing in tied]
    if ranking.is_at_baseline:
        name, value = get_baseline_name(best.row, lang), get_overall_baseline(best.row)
        yield _format_sentence("baseline", lang, name=name, value=value)
    elif tied:
        if all(s.row.headline.accuracy == best.row.headline.accuracy for s in tied):
            yield _format_sentence("equal", lang, names=_join_names([best.name, *names], lang))
        else:
            key = "wide_tie" if len(tied) > _MAX_NAMES else "tie"
            others = _join_names(names, lang)
            yield _format_sentence(key, lang, name=best.name, others=others, count=len(tied))
        yield from _describe_costs(ranking, lang)
    if not tied and (gap := ranked[1].gap):
        digits = get_digit_count(ranking.group.metric_name)
        yield describe_gap(gap, best.name, ranked[1].name, lang, digits)


def _describe_metric(ranking: Ranking, lang: Language) -> Iterator[str]:
    group = ranking.group
    summary = group.rows[0].run.summary
    if group.metric_name:
        key = "lower_is_better" if group.lower_is_better else "higher_is_better"
        label = get_metric_label(group.metric_name, lang, is_inline=True)
        yield _format_sentence(key, lang, metric=label)
    elif summary.refusal:
        yield _format_sentence("helped", lang)
    elif summary.primary_metric:
        yield _format_sentence("metric", lang, metric=summary.primary_metric)


def _describe_costs(ranking: Ranking, lang: Language) -> Iterator[str]:
    if not (priced := ranking.priced_leaders):
        return
    if cheapest := ranking.cheapest:
        yield _describe_cheapest(ranking, cheapest, lang)
    elif (gap := priced[0].gap) and gap.max_shortfall > ranking.margin:
        yield _describe_required_sample(ranking, priced[0].name, gap, lang)
    if unpriced := [s.name for s in ranking.leaders if s.row.unit_cost is None]:
        yield _format_sentence("unpriced", lang, names=_join_names(unpriced, lang))


def _describe_cheapest(ranking: Ranking, cheapest: Standing, lang: Language) -> str:
    best, row = ranking.leaders[0], cheapest.row
    unit = _format_sentence("per_episode" if ranking.group.has_episodes else "per_questions", lang)
    values = {"name": cheapest.name, "cost": format_cost(row.unit_cost), "unit": unit}
    if cheapest.gap is None:
        return _format_sentence("best_is_cheapest", lang, **values)
    text = _format_sentence("cheapest", lang, **values)
    if row.unit_cost and (ratio := (best.row.unit_cost or 0) / row.unit_cost) >= 1.1:
        text += _format_sentence(
            "ratio", lang, name=best.name, ratio=f"{ratio:,.{int(ratio < 10)}f}"
        )
    points = _format_points(ranking, cheapest.gap.max_shortfall)
    return text + _format_sentence("margin", lang, points=points)


def _describe_required_sample(ranking: Ranking, name: str, gap: Gap, lang: Language) -> str:
    """An interval's width falls with the square root of the sample size."""
    half_width = (gap.interval[1] - gap.interval[0]) / 2
    precision = min(ranking.margin, half_width / 2)
    count = ceil(gap.pairs * (half_width / precision) ** 2 / 10) * 10
    has_episodes = ranking.group.has_episodes
    unit_cost = sum(standing.row.unit_cost or 0 for standing in ranking.priced_leaders)
    return _format_sentence(
        "undecided",
        lang,
        items=_format_sentence("episodes" if has_episodes else "questions", lang),
        name=name,
        points=_format_points(ranking, gap.max_shortfall),
        count=count,
        precision=_format_points(ranking, precision),
        cost=format_cost(unit_cost * count / (1 if has_episodes else 1000)),
    )


def _format_points(ranking: Ranking, points: float) -> str:
    return f"{points:.{get_digit_count(ranking.group.metric_name)}f}"


def _join_names(all_names: list[str], lang: Language) -> str:
    names = all_names[:_MAX_NAMES]
    other_count = len(all_names) - len(names)
    if lang == "zh":
        return "、".join(names) + f" 等 {len(all_names)} 个" * bool(other_count)
    return f"{', '.join(names)} and {other_count} more" if other_count else " and ".join(names)


def _format_sentence(key: str, lang: Language, **values: object) -> str:
    return _SENTENCES[key][lang == "zh"].format(**values)
