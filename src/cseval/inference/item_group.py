"""The tasks of one `ModelClient.process_items` call."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from operator import length_hint

# Inherited by subtasks, so that a request is attributed to its item wherever it is made.
_item_task: ContextVar[asyncio.Task[None] | None] = ContextVar("item_task", default=None)


class ItemGroup[T]:
    def __init__(
        self, items: Iterable[T], process: Callable[[T], Awaitable[None]], max_active: int | None
    ) -> None:
        self.items = iter(items)
        self.max_active = max_active
        self.tasks: set[asyncio.Task[None]] = set()
        self.error: BaseException | None = None
        self.has_more_items = True
        # Set when a task ends or capacity may have become free.
        self.changed = asyncio.Event()
        # Items that have made no request yet. Each has a slot reserved.
        self.starting: set[asyncio.Task[None]] = set()
        self._process = process

    def count_remaining(self) -> int:
        """The items that have not started. A generator counts as unbounded until it ends."""
        return length_hint(self.items, sys.maxsize) if self.has_more_items else 0

    def start_item(self, item: T) -> None:
        task = asyncio.create_task(self._run_item(item))
        self.tasks.add(task)
        self.starting.add(task)

    def release_reservation(self) -> None:
        """Called for each request, in the context of the item that makes it."""
        if task := _item_task.get():
            self.starting.discard(task)

    async def wait_for_change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    async def cancel_tasks(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def _run_item(self, item: T) -> None:
        task = asyncio.current_task()
        assert task
        _item_task.set(task)
        try:
            await self._process(item)
        except (Exception, asyncio.CancelledError) as error:
            self.error = self.error or error
        finally:
            self.tasks.discard(task)
            self.starting.discard(task)
            self.changed.set()
