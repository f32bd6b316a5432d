"""Formats the timestamps of simulated logs, whose times are seconds since a start date."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import cache


def create_time_formatter(start_date: date) -> Callable[[int], str]:
    """A function that returns "YYYY-MM-DD hh:mm:ss"."""
    suffixes = _list_hour_suffixes()

    @cache
    def format_hour(hour: int) -> str:
        return f"{start_date + timedelta(days=hour // 24)} {hour % 24:02}"

    return lambda time: format_hour(time // 3_600) + suffixes[time % 3_600]


@cache
def _list_hour_suffixes() -> list[str]:
    """The ":mm:ss" of each second in an hour."""
    numbers = [f":{number:02}" for number in range(60)]
    return [minute + second for minute in numbers for second in numbers]
