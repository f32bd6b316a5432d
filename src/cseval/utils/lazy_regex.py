"""Regular expressions that cost nothing at start-up."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        # Stored on the instance, so that later calls go directly to the compiled pattern.
        attribute = vars(self)[name] = getattr(re.compile(self._source, self._flags), name)
        return attribute


def compile_on_use(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiling takes milliseconds for each pattern, and most runs use only a few of them."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))
