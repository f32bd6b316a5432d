"""Whether a data set is too hard or too easy to measure the model that was run on it."""

from cseval.store.run import Summary

# Fewer questions would show a floor or a ceiling by luck.
_MIN_QUESTIONS = 30
_MIN_EPISODES = 6
_CEILING_PERCENT = 95
# In points above an empty submission.
_AGENT_FLOOR_MARGIN = 5


def describe_floor_or_ceiling(summary: Summary) -> str | None:
    """A sentence that names the set that would measure this model, if this one does not."""
    score = summary.to_primary(summary)
    is_agent_run = summary.data == "agent"
    if (
        not summary.complete
        or score.accuracy is None
        or score.interval is None
        or score.keyed < (_MIN_EPISODES if is_agent_run else _MIN_QUESTIONS)
        # Accuracy is not what these measure, or no other set can stand in for them.
        or summary.primary_metric
        or summary.classification
    ):
        return None
    if score.accuracy >= _CEILING_PERCENT and summary.settings.get("scale") != "auto":
        harder = {"foundation": "--data core", "agent": "--scale auto"}
        return (
            "This score is near 100, so it can't tell this model from other strong ones. "
            f"To measure it, use {harder.get(summary.data, '--data agent --scale auto')}."
        )
    if is_agent_run:
        if score.accuracy > (score.chance or 0) + _AGENT_FLOOR_MARGIN:
            return None
        has_easier_scale = any(min(e.by_scale) > 1 for e in summary.environments.values())
        easier = "--scale 1" if has_easier_scale else "--data core or --data foundation"
        return (
            f"This score is near that of an empty submission ({score.chance:.1f}), or below it. "
            f"To measure this model, use {easier}."
        )
    if score.chance is None or score.interval[0] > score.chance:
        return None
    finding = f"This score is no better than guessing, which scores {score.chance:.1f}."
    if summary.data == "foundation":
        return f"{finding} No bundled set is easier."
    return f"{finding} To measure a small model or an early checkpoint, use --data foundation."
