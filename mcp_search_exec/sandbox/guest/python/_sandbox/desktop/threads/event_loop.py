"""asyncio's event loop. The usual one needs a pair of sockets, only to wake itself."""

from collections.abc import Callable, Coroutine
from types import ModuleType
from typing import Any, NoReturn

from ...hooks import after_import, wrap
from .scheduler import Deadlock, complete, until

_top_level_loop: Any = None  # kept, since a session's tasks and queues belong to it


def run_coroutine(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run code that has a top-level `await`."""
    global _top_level_loop
    import asyncio

    if _top_level_loop is None or _top_level_loop.is_closed():
        _top_level_loop = asyncio.new_event_loop()
    asyncio.set_event_loop(_top_level_loop)
    task = _top_level_loop.create_task(coroutine)
    try:
        return _top_level_loop.run_until_complete(task)
    finally:  # A task has a context of its own, and decimal's precision is kept there.
        for variable, value in task.get_context().items():
            variable.set(value)


class _Selector:
    woken = False

    def select(self, timeout: float | None) -> list[Any]:
        if timeout != 0:
            try:
                complete(until(lambda: self.woken, timeout))
            except Deadlock:
                raise Deadlock("this awaits something that nothing is left to finish.") from None
        self.woken = False
        return []


@after_import("asyncio")
def _patch_asyncio(asyncio: ModuleType) -> None:
    class EventLoop(asyncio.BaseEventLoop):
        def __init__(self) -> None:
            super().__init__()
            self._selector = _Selector()

        def _process_events(self, events: list[Any]) -> None:
            pass

        def _write_to_self(self) -> None:
            self._selector.woken = True

        async def _make_subprocess_transport(self, *args: object, **kwargs: object) -> NoReturn:
            raise OSError("asyncio cannot start programs here. Use subprocess.run.")

    asyncio.EventLoop = asyncio.SelectorEventLoop = EventLoop
    asyncio.new_event_loop = asyncio.events.new_event_loop = EventLoop

    @wrap(asyncio, "get_event_loop")
    def get_or_make_loop(get_event_loop: Callable) -> Any:
        """As it did until Python 3.12, and as most examples expect."""
        try:
            return get_event_loop()
        except RuntimeError:
            asyncio.set_event_loop(loop := EventLoop())
            return loop

    @wrap(asyncio, "run")
    def run_beside_top_level_await(run: Callable, *args: Any, **kwargs: Any) -> Any:
        if _top_level_loop is None or asyncio._get_running_loop() is not _top_level_loop:
            return run(*args, **kwargs)
        task = asyncio.current_task()
        asyncio._leave_task(_top_level_loop, task)
        asyncio._set_running_loop(None)
        try:
            return run(*args, **kwargs)
        finally:
            asyncio._set_running_loop(_top_level_loop)
            asyncio._enter_task(_top_level_loop, task)
