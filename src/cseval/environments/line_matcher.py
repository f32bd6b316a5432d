"""Matches an agent's RE2 pattern against lines, under a timeout."""

import time
from typing import Any

from cseval.environments.base import ToolError

TIMEOUT_SECONDS = 5
# One match can't be interrupted, and its worst case is the program size times the line length.
_MAX_STEPS_PER_LINE = 50_000_000


class LineMatcher:
    """For one search, in one thread. Raises re2.error if `pattern` is invalid."""

    def __init__(self, pattern: str) -> None:
        import re2

        options = re2.Options()
        options.log_errors, options.max_mem, options.never_capture = False, 2**20, True
        self._regex: Any = re2.compile(pattern, options)
        self._max_line_length = _MAX_STEPS_PER_LINE // self._regex.programsize
        # CPU time, so that a result does not depend on the load.
        self._deadline = time.thread_time() + TIMEOUT_SECONDS

    def matches_line(self, line: str) -> bool:
        if len(line) > self._max_line_length:
            raise ToolError(
                f"pattern is too large for a line of {len(line):,} characters. Use smaller "
                "repetition counts."
            )
        if time.thread_time() > self._deadline:
            raise ToolError(
                f"The search exceeded {TIMEOUT_SECONDS} s. Use smaller repetition counts."
            )
        return self._regex.search(line) is not None
