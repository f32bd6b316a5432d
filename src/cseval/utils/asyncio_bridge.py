"""Crossing between synchronous and asynchronous code."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

# Threads start on demand. Each episode needs its own, or runaway calls could occupy them all.
_POOL_SIZES = {"tool_calls": 1_024}


def run_coroutine[T](function: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Works from a notebook too, whose own event loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_new_loop(function)
    return asyncio.run(function(), loop_factory=_create_event_loop)


def _create_event_loop() -> asyncio.AbstractEventLoop:
    """libcurl needs a selector loop, which is not the default on Windows."""
    # It also registers a socket anew for each request, which with epoll takes two system calls.
    selector_class = getattr(selectors, "PollSelector", selectors.SelectSelector)
    return asyncio.SelectorEventLoop(selector_class())


def _run_in_new_loop[T](function: Callable[[], Coroutine[Any, Any, T]]) -> T:
    loop = _create_event_loop()
    task = loop.create_task(function())
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            except KeyboardInterrupt:
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(task.cancel)
                raise
    finally:
        loop.close()


@cache
def _get_thread_pool(name: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_POOL_SIZES.get(name, 32), thread_name_prefix=name)


async def run_in_thread[T, *Args](
    pool_name: str, function: Callable[[*Args], T], *arguments: *Args
) -> T:
    """Each kind of work has its own pool, so that slow work of one kind can't starve another."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_get_thread_pool(pool_name), function, *arguments)
