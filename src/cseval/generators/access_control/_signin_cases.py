"""Hidden test cases for the sign-in query: variants of one attack pattern."""

from random import Random
from typing import NamedTuple

_COUNTRIES = ("BR", "CN", "DE", "FR", "IN", "JP", "SG", "US")
_VARIANTS = ("early", "after", "result", "repeat", "stranger", "failed", "extra")
# The variants that test each optional condition.
_CONDITION_VARIANTS = {
    "vpn": ("listed", "ended", "ending", "starting", "upcoming"),
    "new": ("returned", "stayed", "later", "first"),
    "moved": ("returned", "stayed", "later", "first"),
    "unbroken": ("broken", "restarted", "bystander"),
}
# When a VPN entry starts and ends, in seconds from the sign-in.
_VPN_INTERVALS = {
    "listed": (-9000, None),
    "ended": (-9000, 0),
    "ending": (-9000, 1),
    "starting": (0, 9000),
    "upcoming": (1, None),
}


class Row(NamedTuple):
    ts: int
    account: str
    ip: str
    country: str
    result: str


class Hunt(NamedTuple):
    failure: str
    # The column that failures share with the sign-in, and the one whose values are counted.
    join_column: str
    counted_column: str
    min_count: int
    seconds: int
    conditions: list[str]

    def list_variants(self) -> list[str]:
        return [
            *_VARIANTS,
            *(
                variant_name
                for condition in self.conditions
                for variant_name in _CONDITION_VARIANTS[condition]
            ),
        ]


class Case(NamedTuple):
    rows: list[Row]
    vpn: tuple[str, int, int | None] | None

    def find_matches(self, hunt: Hunt) -> list[tuple[str, int]]:
        successes = [row for row in self.rows if row.result == "success"]
        return [(s.account, s.ts) for s in successes if self._is_match(hunt, s, successes)]

    def _is_match(self, hunt: Hunt, signin: Row, successes: list[Row]) -> bool:
        join_column, counted_column = (
            Row._fields.index(hunt.join_column),
            Row._fields.index(hunt.counted_column),
        )
        earlier = sorted(row for row in successes if row.ts < signin.ts)
        start = signin.ts - hunt.seconds
        if "unbroken" in hunt.conditions:
            start = max(
                [start, *(row.ts + 1 for row in earlier if row[join_column] == signin[join_column])]
            )
        values = {
            row[counted_column]
            for row in self.rows
            if start <= row.ts < signin.ts
            and row.result == hunt.failure
            and row[join_column] == signin[join_column]
        }
        if len(values) < hunt.min_count:
            return False
        countries = [row.country for row in earlier if row.account == signin.account]
        ip, since, until = self.vpn or ("", 0, 0)
        condition_results = {
            "vpn": not (ip == signin.ip and since <= signin.ts < (until or signin.ts + 1)),
            "new": signin.country not in countries,
            "moved": bool(countries) and countries[-1] != signin.country,
        }
        return all(condition_results.get(condition, True) for condition in hunt.conditions)


def create_case(rng: Random, hunt: Hunt, variant_name: str, number: int, now: int) -> Case:
    """Cases with different `number` values share no account or address, so are independent."""
    home_country, foreign_country = rng.sample(_COUNTRIES, 2)
    account, ip, window_start = f"u{number}", f"10.0.{number}.1", now - hunt.seconds

    def create_failure(ts: int, variant: int, related: bool = True) -> Row:
        other_account, other_ip = f"u{number}x{variant}", f"10.1.{number}.{variant}"
        name = account if related == (hunt.join_column == "account") else other_account
        return Row(
            ts,
            name,
            ip if related == (hunt.join_column == "ip") else other_ip,
            foreign_country,
            hunt.failure,
        )

    def create_success(ts: int, country: str) -> Row:
        return Row(ts, account, f"10.2.{number}.1", country, "success")

    # Exactly `min_count` failures, the first on the inclusive start of the window.
    rows = [create_failure(window_start + 10 * n, n) for n in range(hunt.min_count)]
    signin = Row(now, account, ip, foreign_country, "success")
    other = "mfa_denied" if hunt.failure == "bad_password" else "bad_password"
    match variant_name:
        case "early" | "after":
            rows[0] = create_failure(window_start - 1 if variant_name == "early" else now + 1, 0)
        case "result":
            rows[1] = rows[1]._replace(result=other)
        case "repeat":
            rows[1] = create_failure(window_start + 10, 0)
        case "stranger":
            rows[1] = create_failure(window_start + 10, 1, related=False)
        case "failed":
            signin = signin._replace(result=other)
        case "extra":
            rows.append(create_failure(now - 1, hunt.min_count))
        case "returned" | "stayed" | "later":
            ts = {
                "returned": window_start - 90_000,
                "stayed": window_start - 50,
                "later": now + 4000,
            }[variant_name]
            rows.append(create_success(ts, foreign_country))
        case "broken" | "restarted" | "bystander":
            between = create_failure(window_start + 5, 9, related=variant_name != "bystander")
            rows.append(between._replace(country=home_country, result="success"))
            rows += [create_failure(now - 1, hunt.min_count)] * (variant_name == "restarted")
    if variant_name != "first" and hunt.conditions:
        rows.append(create_success(window_start - 7000, home_country))
    if variant_name not in _VPN_INTERVALS:
        return Case([*rows, signin], None)
    since, until = _VPN_INTERVALS[variant_name]
    return Case([*rows, signin], (ip, now + since, None if until is None else now + until))
