"""Running work beside the event loop: safe from an interrupt, or in a thread."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

QUICK_BYTES = 16 << 10

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T], *, on_cancel: Callable[[], None] | None = None) -> T:
    """A cancellation takes effect only once `work` has ended. `on_cancel` may ask it to hurry."""
    task = asyncio.ensure_future(work)
    cancelled = False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
            if on_cancel:
                on_cancel()
    if cancelled:
        task.exception()  # retrieved, so that asyncio does not report it
        raise asyncio.CancelledError
    return task.result()


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """Work on `size` bytes. On a few, going to a thread and back would take longer than the work."""
    if size <= QUICK_BYTES:
        return work()
    return await asyncio.to_thread(work)
