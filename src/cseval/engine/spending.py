"""A run's ledger: what each of its models has cost, stored with the replies."""

from collections.abc import Sequence

from cseval.core.progress import Observer, Tally
from cseval.core.reply import Result
from cseval.engine.plan import Plan
from cseval.errors import InputError
from cseval.inference.cost_meter import CostMeter, SpendLimit
from cseval.inference.pricing import find_pricing, may_be_billed
from cseval.store.writer import RunWriter

_SHARED_PRICE_NOTE = " It applies to every model, so give different prices in a --config file."


def check_prices(plan: Plan, *, has_other_plans: bool) -> None:
    """--max-cost can't hold while a billed model has no price."""
    for role, (spec, model) in plan.list_models().items():
        if may_be_billed(spec) and find_pricing(spec, model) is None:
            flag = "--price" if role == "model" else f"--{role}-price"
            raise InputError(
                f"--max-cost needs the price of {spec.name}, which is not in the price list. "
                f"Give {flag} INPUT,OUTPUT in US dollars for a million tokens, or 0,0 if free."
                + _SHARED_PRICE_NOTE
                * (has_other_plans and role == "model")
            )


class RunLedger(Observer):
    """It passes progress on to `observer`, with the spend added."""

    def __init__(
        self, plan: Plan, writer: RunWriter, limit: SpendLimit | None, observer: Observer
    ) -> None:
        self._observer = observer
        self._plan, self._writer, self._limit = plan, writer, limit
        self._progress: Tally | None = None
        if limit:
            limit.ledgers[writer.directory] = plan.metadata.spend

    def create_meter(self, role: str, earlier: Sequence[Result] = ()) -> CostMeter | None:
        """None if the price of the model in `role` is unknown."""
        metadata, (spec, model) = self._plan.metadata, self._plan.list_models()[role]
        if (pricing := find_pricing(spec, model)) is None:
            return None
        metadata.price_sources[role] = pricing.source

        def record_cost(cost: float) -> None:
            metadata.spend[role] = max(0, metadata.spend.get(role, 0) + cost)
            # The flush that commits the reply commits this too.
            self._writer.save_metadata(metadata)
            self._update_progress_cost()

        # An episode's reply has the sum over its turns, which says nothing about one request.
        lengths = (r.reply.output_tokens for r in earlier if not r.question.environment)
        return CostMeter(
            pricing,
            spec.max_tokens,
            self._limit,
            record_cost,
            self._writer.flush,
            max(lengths, default=0),
        )

    def notice(self, message: str) -> None:
        self._observer.notice(message)

    def stage(self, tally: Tally) -> None:
        self._progress = tally
        self._update_progress_cost()
        self._observer.stage(tally)

    def _update_progress_cost(self) -> None:
        if self._progress and (spend := self._plan.metadata.spend):
            self._progress.cost = sum(spend.values())
