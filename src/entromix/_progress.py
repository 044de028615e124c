"""A progress bar on standard error."""

import time
from types import TracebackType
from typing import Any, Self


class Progress:
    """Counts work whose total may be revised on the way. Does nothing unless `shown`.

    The bar appears once `delay` seconds have passed, so that quick jobs stay quiet.
    """

    def __init__(self, shown: bool, label: str = "Integrating", delay: float = 0.0) -> None:
        self._due = time.monotonic() + delay if shown else float("inf")
        self._label, self._is_transient = label, delay > 0
        self._bar: Any = None
        self._done = self._total = 0.0

    def expect(self, work: float) -> None:
        """This much work is left."""
        self._total = self._done + work

    def advance(self, work: float) -> None:
        self._done += work
        self._total = max(self._total, self._done)
        if time.monotonic() >= self._due:
            self._draw()

    def _draw(self) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            console = Console(stderr=True)
            self._bar = Bar(console=console, transient=self._is_transient, redirect_stdout=False)
            self._task = self._bar.add_task(self._label)
            self._bar.start()
        self._bar.update(self._task, completed=self._done, total=self._total)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._bar is not None:
            if kind is None:
                self._bar.update(self._task, completed=1, total=1)
            self._bar.stop()
