"""Output that is redrawn in place, on a terminal or in a notebook."""

import time
from collections.abc import Callable
from typing import Any, Self

from rich.console import Console, RenderableType
from rich.live import Live

_SECONDS_BETWEEN = 0.5


class LiveView:
    """rich needs ipywidgets to redraw in a notebook. IPython's own display does not, and is saved with the cell."""

    def __init__(self, console: Console, render: Callable[[], RenderableType], enabled: bool = True) -> None:
        self._console, self._render = console, render
        self.is_shown = enabled and (console.is_terminal or console.is_jupyter)
        self._live: Live | None = None
        self._cell_output: Any = None
        self._drawn = 0.0

    def __enter__(self) -> Self:
        if self.is_shown and self._console.is_jupyter:
            from IPython.display import display

            self._cell_output = display(self._render(), display_id=True)
        elif self.is_shown:
            self._live = Live(
                console=self._console, get_renderable=self._render, refresh_per_second=1 / _SECONDS_BETWEEN
            )
            self._live.start()
        return self

    def changed(self) -> None:
        """Cheap enough to call on every tick."""
        if self._cell_output and time.monotonic() > self._drawn + _SECONDS_BETWEEN:
            self._cell_output.update(self._render())
            self._drawn = time.monotonic()

    def __exit__(self, *exception: object) -> None:
        if self._cell_output:
            self._cell_output.update(self._render())
        if self._live:
            self._live.stop()
