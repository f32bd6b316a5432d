"""Tell an overloaded server from a slow one: only overload makes latency follow concurrency."""

from math import inf, log

# Averages are of logarithms, so that a few very long replies have little effect.
_AVERAGE_WINDOW = 32
_OVERLOAD_RATIO = 2.5
_ELEVATED_RATIO = 1.5


class _MovingAverage:
    def __init__(self) -> None:
        self.value = 0.0
        self.count = 0

    def add_sample(self, sample: float) -> None:
        self.count += 1
        self.value += (sample - self.value) / min(self.count, _AVERAGE_WINDOW)


class LatencyTrend:
    def __init__(self, baseline_concurrency: int, tolerated_latency: float) -> None:
        """The baseline is the latency at `baseline_concurrency` or less."""
        self._baseline_concurrency = baseline_concurrency
        self._tolerated = log(tolerated_latency)
        self._baseline = _MovingAverage()
        self._latency = _MovingAverage()
        self._concurrency = _MovingAverage()
        # The highest averages since the current overload began.
        self._peak_latency = self._peak_concurrency = -inf

    @property
    def is_elevated(self) -> bool:
        return self._exceeds_baseline(_ELEVATED_RATIO)

    @property
    def is_overloaded(self) -> bool:
        return self._exceeds_baseline(_OVERLOAD_RATIO)

    def add_sample(self, latency: float, concurrency: int) -> None:
        sample = log(max(latency, 1e-6))
        self._latency.add_sample(sample)
        self._concurrency.add_sample(log(concurrency))
        if concurrency <= self._baseline_concurrency:
            self._baseline.add_sample(sample)
        if not self.is_overloaded:
            self._peak_latency = self._peak_concurrency = -inf
            return
        self._peak_latency = max(self._peak_latency, self._latency.value)
        self._peak_concurrency = max(self._peak_concurrency, self._concurrency.value)
        concurrency_drop = self._peak_concurrency - self._concurrency.value
        latency_drop = self._peak_latency - self._latency.value
        if concurrency_drop > log(1.5) and latency_drop < concurrency_drop / 2:
            # Less concurrency did not help, so the replies themselves have become longer.
            self._baseline.value = self._latency.value

    def _exceeds_baseline(self, ratio: float) -> bool:
        threshold = max(self._baseline.value + log(ratio), self._tolerated)
        return self._baseline.count > 0 and self._latency.value > threshold
