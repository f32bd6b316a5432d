from datetime import datetime, timedelta
from random import Random

from cseval.environments.timestamps import create_time_formatter


def test_formatter_agrees_with_datetime():
    start = datetime.fromisoformat("2027-12-30")
    format_time = create_time_formatter(start.date())
    for time in (-1, 0, 3_599, 3_600, 86_400, *Random(0).sample(range(-(10**5), 10**7), 500)):
        assert format_time(time) == str(start + timedelta(seconds=time))
