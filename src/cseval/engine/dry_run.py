"""What a command would send and cost, with nothing sent or written."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache
from math import ceil
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec
from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.core.reply import Reply, Result, Verdict
from cseval.core.wording import is_judged
from cseval.engine.plan import ConfiguredModel, Plan
from cseval.engine.run_directories import choose_directories, choose_directory
from cseval.inference.cost_meter import MAX_TOKENS_PER_BYTE, count_request_bytes
from cseval.inference.pricing import Usage, find_pricing, may_be_billed
from cseval.scorers.model_graded import MAX_GRADER_ATTEMPTS
from cseval.store.run import read_run
from cseval.store.run_directory import choose_default_directory, read_protected_metadata

# With no --max-tokens, the mean reply of a model that reasons at great length.
_LONGEST_MEAN_REPLY_TOKENS = 16_000
_EXAMPLE_REPLY_TOKENS = (300, 3_000)
_MIN_TOKENS_PER_CHARACTER = 0.125
# A reply without its reasoning, as a grader or a later turn sees it.
_MAX_VISIBLE_REPLY_TOKENS = 4_000


class Estimate(Struct, kw_only=True):
    # For episodes, which may end at any turn, these assume at most a quarter of the budget.
    requests: int
    input_tokens: int
    # Low and high, in US dollars. None if a billed model's price is unknown.
    cost_range: tuple[float, float] | None
    # The cost if the replies average each of these numbers of tokens.
    cost_by_reply_tokens: dict[int, float] = field(default_factory=dict)


class ModelEstimate(Estimate, kw_only=True):
    model: str
    data: str
    role: str
    # The questions or episodes that are still to be asked or graded, over all epochs.
    attempts: int
    price_source: str | None


class DryRun(Estimate, kw_only=True):
    models: list[ModelEstimate]
    # What the command spent before it was interrupted, which --max-cost counts.
    spent: float
    warnings: list[str]


class _Requests(NamedTuple):
    """The requests for one attempt. Each triple is low, likely and high."""

    counts: tuple[int, int, int]
    # The mean for one request.
    input_tokens: tuple[int, int, int]
    # Whether a service can bill most of the input as cached.
    is_cacheable: bool = False


def estimate_plans(plans: list[Plan], out: str | PathLike[str] | None) -> DryRun:
    """Attempts that an unfinished run or --reuse has answered are not counted."""
    if len(plans) > 1:
        directories = choose_directories(plans, out)
    else:
        plan = plans[0]
        directory = (
            choose_default_directory(plan.metadata) if out is None else choose_directory(plan, out)
        )
        directories = {directory: plan}
    stored_runs = {
        directory: stored
        for directory, plan in directories.items()
        if (stored := read_protected_metadata(directory))
        and stored.fingerprint == plan.metadata.fingerprint
    }
    models = [
        _estimate_model(plan, role, requests)
        for directory, plan in directories.items()
        for role, requests in _list_requests(plan, directory if directory in stored_runs else None)
    ]
    ranges = [estimate.cost_range for estimate in models if estimate.cost_range]
    warnings = [
        f"The price of {estimate.model} is unknown. Give "
        f"--{'' if estimate.role == 'model' else f'{estimate.role}-'}price INPUT,OUTPUT"
        + (", or a price for each model in --config." if len(plans) > 1 else ".")
        for estimate in models
        if estimate.cost_range is None
    ]
    is_priced = not warnings
    if any(plan.metadata.settings.get("scale") == "auto" for plan in plans):
        warnings.append("This covers scale 1. Each further scale costs more: set --max-cost.")
    warnings += filter(None, (plan.describe_missing_judge(plan.questions) for plan in plans))
    return DryRun(
        requests=sum(estimate.requests for estimate in models),
        input_tokens=sum(estimate.input_tokens for estimate in models),
        cost_range=(sum(r[0] for r in ranges), sum(r[1] for r in ranges)) if is_priced else None,
        cost_by_reply_tokens={
            tokens: sum(estimate.cost_by_reply_tokens.get(tokens, 0) for estimate in models)
            for tokens in (_EXAMPLE_REPLY_TOKENS if is_priced else ())
        },
        models=models,
        spent=sum(sum(stored.spend.values()) for stored in stored_runs.values()),
        warnings=list(dict.fromkeys(warnings)),
    )


def _estimate_model(plan: Plan, role: str, requests: list[_Requests]) -> ModelEstimate:
    spec, model = configured = plan.list_models()[role]
    pricing = find_pricing(spec, model)
    estimate = ModelEstimate(
        model=spec.label or spec.name,
        data=plan.metadata.data,
        role=role,
        attempts=len(requests),
        price_source=pricing and pricing.source,
        requests=sum(item.counts[1] for item in requests),
        input_tokens=sum(item.counts[1] * item.input_tokens[1] for item in requests),
        cost_range=None if may_be_billed(spec) else (0, 0),
    )
    if pricing is None:
        return estimate
    compute_cost = cache(pricing.compute_cost)

    def sum_costs(case: int, output_tokens: int) -> float:
        output_tokens = min(output_tokens, _get_max_tokens(configured))
        total = 0.0
        for counts, inputs, is_cacheable in requests:
            cached_tokens = inputs[case] if is_cacheable and case == 0 else 0
            total += counts[case] * compute_cost(Usage(inputs[case], output_tokens, cached_tokens))
        return total

    estimate.cost_range = sum_costs(0, 1), sum_costs(2, _get_max_tokens(configured))
    estimate.cost_by_reply_tokens = {n: sum_costs(1, n) for n in _EXAMPLE_REPLY_TOKENS}
    return estimate


def _get_max_tokens(configured: ConfiguredModel) -> int:
    return configured.spec.max_tokens or _LONGEST_MEAN_REPLY_TOKENS


def _list_requests(
    plan: Plan, resumed_directory: Path | None
) -> Iterator[tuple[str, list[_Requests]]]:
    assert plan.evaluated_model
    results = list(plan.imported)
    if resumed_directory:
        run = read_run(resumed_directory, with_text=False)[1]
        results += run.results + run.rotated
    answered = {(r.question.id, r.epoch): r for r in results if r.reply.finish != "failed"}
    attempts = [(q, answered.get((q.id, epoch))) for q, epoch in plan.list_attempts()]
    episodes: dict[tuple[str, str], _Requests] = {}
    requests = []
    for question in (question for question, result in attempts if result is None):
        if environment := question.environment:
            # Generating every episode would take longer than a dry run should.
            if (key := (environment.name, question.language)) not in episodes:
                episodes[key] = _estimate_episode(question, plan.evaluated_model.spec)
            requests.append(episodes[key])
        else:
            messages = plan.few_shot.create_messages(question) if plan.few_shot else []
            messages.append(Message("user", render_prompt(question)))
            tokens = _estimate_tokens(messages, plan.evaluated_model.spec)
            requests.append(_Requests((1, 1, 1), tokens, is_cacheable=len(messages) > 1))
    yield "model", requests
    for scorer, spec, _ in plan.model_scorers:
        requests = []
        for question, earlier in attempts:
            # Whether a grader is needed shows only in the reply, so the worst case is assumed.
            status = "unjudged" if is_judged(question) else "no_answer"
            result = Result(question, Reply(text="."), Verdict(status))  # type: ignore[arg-type]
            if scorer.should_score(result) and not (earlier and earlier.verdict.grader):
                low, likely, high = _estimate_tokens(
                    [Message("user", scorer.render_prompt(result))], spec
                )
                tokens = (low, likely + _EXAMPLE_REPLY_TOKENS[0], high + _MAX_VISIBLE_REPLY_TOKENS)
                counts = (0, int(status == "unjudged"), MAX_GRADER_ATTEMPTS)
                requests.append(_Requests(counts, tokens))
        yield scorer.name, requests


def _estimate_tokens(messages: list[Message], spec: ModelSpec) -> tuple[int, int, int]:
    messages = [*messages, Message("system", spec.system or "")]
    characters, size = sum(len(m.content) for m in messages), count_request_bytes(messages)
    # A quarter of a token for an ASCII character, and 0.7 for a Chinese one, which has 3 bytes.
    likely = characters / 4 + (size - characters) / 2 * 0.45
    # Chat templates add a few tokens to each message, and some add a system prompt.
    high = size * MAX_TOKENS_PER_BYTE + 8 * len(messages) + 64
    return int(characters * _MIN_TOKENS_PER_CHARACTER), ceil(likely), ceil(high)


def _estimate_episode(question: Question, spec: ModelSpec) -> _Requests:
    from cseval.engine.episode_usage import estimate_likely_usage
    from cseval.environments.catalog import restore_episode

    episode = restore_episode(question, ())
    with closing(episode.environment) as environment:
        tools = repr([tool.spec for tool in environment.tools])
        low, likely, high = _estimate_tokens([Message("user", episode.prompt + tools)], spec)
        calls, characters = environment.budget
        usage = estimate_likely_usage(environment)
    # Each request repeats the conversation so far: the tool output and the model's own replies.
    reply_tokens = min(spec.max_tokens or _MAX_VISIBLE_REPLY_TOKENS, _MAX_VISIBLE_REPLY_TOKENS)
    high += ceil(characters * MAX_TOKENS_PER_BYTE + calls * reply_tokens / 2)
    likely += (usage.output_characters // 3 + usage.tool_calls * _EXAMPLE_REPLY_TOKENS[0]) // 2
    return _Requests((1, usage.tool_calls, calls + 8), (low // 2, likely, high), is_cacheable=True)
