"""Usage logs and tickets, from which the business's requirements follow."""

from typing import NamedTuple

from cseval.environments.hardening.estate import LOG_DAY_COUNT, Estate, Grant, Request


class Ticket(NamedTuple):
    day: int
    # A key of text.TICKET_TEXT, and the values for its placeholders.
    kind: str
    values: dict[str, str]
    parent: Ticket | None = None


class Usage(NamedTuple):
    request: Request
    first_day: int
    last_day: int
    event_count: int


class Evidence:
    def __init__(self, estate: Estate) -> None:
        self._estate, self._rng = estate, estate.rng
        self.required: dict[Request, None] = {}
        self.usage: list[Usage] = []
        self.tickets: list[Ticket] = []
        start = self._rng.randint(8, 16)
        self._test_days = range(start, start + 4)
        if estate.scale >= 3:
            dates = {"start": estate.format_date(start), "end": estate.format_date(start + 3)}
            self.tickets.append(Ticket(start - 2, "penetration_test", dates))

    def add_required(self, request: Request, primary: str | None = None) -> None:
        """`primary` is a subject that needs the same request."""
        if request in self.required:
            return
        self.required[request] = None
        estate = self._estate
        if primary and estate.roll_feature(3, 0.5):
            self._add_ticket("standby", True, subject=request.subject, primary=primary)
        elif estate.roll_feature(2, 0.12):
            self._add_request_ticket(self._rng.choice(("planned", "quarterly")), request, True)
        else:
            self._add_usage(request, is_test=False)
            if estate.roll_feature(3, 0.05):
                self._add_request_ticket("retired", request, False)

    def add_unneeded(self, grant: Grant) -> None:
        """Sometimes adds records that make the permitted, unneeded request look required."""
        estate, request = self._estate, grant.request
        if grant.peer and estate.roll_feature(3, 0.2):
            self._add_ticket("standby", False, subject=request.subject, primary=grant.peer)
        elif estate.roll_feature(3, 0.3):
            self._add_usage(request, is_test=True)
        elif estate.roll_feature(2, 0.3):
            self._add_usage(request, is_test=False)
            self._add_request_ticket("retired", request, True)
        elif estate.roll_feature(3, 0.15):
            self._add_request_ticket("planned", request, False)

    def _add_usage(self, request: Request, is_test: bool) -> None:
        rng, test_days = self._rng, self._test_days
        first, last = rng.randrange(3), LOG_DAY_COUNT - 1 - rng.randrange(3)
        count = rng.randint(30, 9_000)
        if is_test or self._estate.roll_feature(3, 0.2):
            first, count = rng.randint(test_days.start - 3, test_days[-1]), rng.randint(2, 60)
            last = rng.randint(test_days.stop, test_days.stop + 4)
        if is_test:
            first, last = sorted(rng.choices(test_days, k=2))
        self.usage.append(Usage(request, first, last, count))

    def _add_request_ticket(self, kind: str, request: Request, is_valid: bool) -> None:
        self._add_ticket(kind, is_valid, **request._asdict())

    def _add_ticket(self, kind: str, is_valid: bool, **values: str) -> None:
        """An invalid ticket is withdrawn. A valid one may be withdrawn and then reinstated."""
        updates = ["withdrawn"]
        if is_valid:
            updates = ["withdrawn", "reinstated"] if self._estate.roll_feature(4, 0.2) else []
        days = sorted(self._rng.sample(range(LOG_DAY_COUNT, LOG_DAY_COUNT + 9), 1 + len(updates)))
        ticket = Ticket(days[0], kind, values)
        self.tickets.append(ticket)
        for day, update in zip(days[1:], updates, strict=True):
            self.tickets.append(Ticket(day, update, {}, ticket))
