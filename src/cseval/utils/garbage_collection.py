"""Keep Python's cycle collector out of work that only builds things up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def disable_gc() -> Iterator[None]:
    """Searching new objects for cycles takes a third of reading a large file or importing torch."""
    # Otherwise another thread could enable it between the two calls, and it would stay disabled.
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
