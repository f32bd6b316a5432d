"""What a run records about itself."""

from typing import Any

import msgspec

from cseval.metrics.types import MetricValue


class RunMetadata(msgspec.Struct, kw_only=True):
    # Of the model's settings and the prompts: everything that can change a reply.
    fingerprint: str
    model: str
    data: str
    data_version: str | None = None
    seed: int = 0
    settings: dict[str, Any]
    # What the settings resolved to, such as the device or the sampling defaults.
    used: dict[str, Any] = {}
    graders: dict[str, dict[str, Any]] = {}
    # Whether the questions are only part of the data set.
    partial: bool = False
    attempt_count: int = 0
    # How many of the attempts, at the end, are rotations of the others.
    rotations: int = 0
    # The run directory that some of the replies were taken from, with --reuse.
    reused: str | None = None
    # With --price, US dollars for a million input and output tokens.
    price: tuple[float, float] | None = None
    # By role (model, judge or extractor): where its price comes from, and the US dollars spent.
    price_sources: dict[str, str] = {}
    spend: dict[str, float] = {}
    # The task's own metrics, stored so that the run opens without the task's package.
    task_metrics: dict[str, MetricValue] = {}
    primary_metric: str | None = None
    lower_is_better: bool | None = None
    # The public benchmark whose scoring the run has.
    benchmark: str | None = None
    # The task's own settings that were used, since the user set none.
    task_settings: dict[str, Any] = {}
    # Whether the task has scorers or metrics of its own, which scoring again would need.
    has_custom_scoring: bool = False
    warnings: list[str] = []
    version: str
    started: str
    seconds: float = 0.0
    finished: bool = False
