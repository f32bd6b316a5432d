"""What --dry-run prints."""

from cseval.cli.output.terminal import print_table, print_text, print_warning
from cseval.engine.dry_run import DryRun, Estimate, ModelEstimate
from cseval.utils.text import format_dollars


def show_dry_run(dry_run: DryRun, max_cost: float | None) -> None:
    rows = [
        [_get_name(item), item.data, f"{item.attempts:,}", *_format_figures(item)]
        for item in dry_run.models
    ]
    total = [["Total", "", "", *_format_figures(dry_run)]] if len(rows) > 1 else []
    headers = ["Model", "Data", "Items", "Requests", "Input tokens", "Likely cost", "Bounds"]
    print_table(headers, [rows, total], numeric=set(range(2, len(headers))))
    print()
    if dry_run.cost_range and dry_run.cost_range[1]:
        short, long = dry_run.cost_by_reply_tokens
        print(
            f"The likely cost is for replies of {short:,} to {long:,} tokens, reasoning included.\n"
            "The bounds are the extremes, which --max-tokens narrows."
        )
        print(_describe_limit(dry_run, max_cost))
    for item in {_get_name(item): item for item in dry_run.models if item.price_source}.values():
        print_text(f"Price of {_get_name(item)}: {item.price_source}")
    print("Nothing was sent.")
    print_warning("\n".join(dry_run.warnings))


def _describe_limit(dry_run: DryRun, max_cost: float | None) -> str:
    if max_cost is None:
        return "--max-cost enforces a limit."
    balance = max(0, max_cost - dry_run.spent)
    costs = dry_run.cost_by_reply_tokens.values()
    low, high = (balance / cost if cost > balance else 1 for cost in costs)
    share = " to ".join(dict.fromkeys(f"{100 * part:.3g}%" for part in (high, low)))
    limit, advice = format_dollars(max_cost), " Lower --limit to finish within it."
    if dry_run.spent:
        # Another --limit would be another run.
        limit += f", of which {format_dollars(dry_run.spent)} is spent,"
        advice = " Raise it to finish."
    return f"--max-cost {limit} likely pays for {share} of the items.{advice * (high < 1)}"


def _get_name(item: ModelEstimate) -> str:
    return item.model if item.role == "model" else f"{item.role}: {item.model}"


def _format_figures(estimate: Estimate) -> list[str]:
    costs = ["unknown", "unknown"]
    if estimate.cost_range:
        likely = estimate.cost_by_reply_tokens.values() or estimate.cost_range
        costs = [
            " to ".join(dict.fromkeys(map(format_dollars, values)))
            for values in (likely, estimate.cost_range)
        ]
    return [f"{estimate.requests:,}", f"{estimate.input_tokens:,}", *costs]
