"""Output that is redrawn in place, on a terminal or in a notebook."""

import time
from collections.abc import Callable
from typing import Any, Self

from rich.console import Console, RenderableType
from rich.live import Live

_REDRAW_SECONDS = 0.5


class LiveView:
    """Shows what `render` returns, and keeps it up to date for as long as its `with` block lasts.

    A terminal gets rich's `Live`. In a notebook that would need ipywidgets, so IPython's own display is used instead,
    which is also saved with the cell.

    Attributes:
        is_shown: False if it is not enabled, or if the output goes where nothing can be redrawn, such as to a file.
    """

    def __init__(self, console: Console, render: Callable[[], RenderableType], enabled: bool = True) -> None:
        self._console = console
        self._render = render
        self.is_shown = enabled and (console.is_terminal or console.is_jupyter)
        self._live: Live | None = None
        self._cell_output: Any = None
        self._last_drawn = 0.0

    def __enter__(self) -> Self:
        if self.is_shown and self._console.is_jupyter:
            from IPython.display import display

            self._cell_output = display(self._render(), display_id=True)
        elif self.is_shown:
            self._live = Live(
                console=self._console, get_renderable=self._render, refresh_per_second=1 / _REDRAW_SECONDS
            )
            self._live.start()
        return self

    def changed(self) -> None:
        """Redraw a notebook's cell if that is due. A terminal redraws itself. It is cheap enough for every tick."""
        if self._cell_output and time.monotonic() > self._last_drawn + _REDRAW_SECONDS:
            self._cell_output.update(self._render())
            self._last_drawn = time.monotonic()

    def __exit__(self, *exception: object) -> None:
        if self._cell_output:
            self._cell_output.update(self._render())
        if self._live:
            self._live.stop()
