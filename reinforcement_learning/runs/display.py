"""A run's progress: a live panel on a terminal or in a notebook, and a plain line for each update anywhere else."""

from datetime import timedelta
from itertools import zip_longest
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from reinforcement_learning.populations.metrics import population_lines
from reinforcement_learning.runs.live_view import LiveView

_MAX_PANEL_WIDTH = 100
# The panel's table has these side by side, so there are four of each.
_PHASES = ("engine", "acting", "bookkeeping", "learning")
_USUAL_LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl")
_LIFE_METRICS = {
    "lifespan": "length",
    "return": "return",
    "task progress": "stats/task/max_progress",
    "completed": "stats/task/completed",
}


class Display:
    """Shows how far a run is, how fast it goes and how well it plays, for as long as its `with` block lasts."""

    def __init__(self, title: str, total_steps: int, enabled: bool = True, console: Console | None = None) -> None:
        self._title = title
        self._total_steps = total_steps
        self._enabled = enabled
        self._console = console or Console()
        self._view = LiveView(self._console, self._panel, enabled)

        self._metrics: dict[str, Any] = {}
        self._phase = "starting"
        self._phase_done = 0.0
        self._seconds_left: float | None = None

    def __enter__(self) -> Self:
        self._view.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._phase = "stopped"
        self._phase_done = 1.0
        self._view.__exit__()

    def show_phase(self, phase: str, done: float) -> None:
        """Show what the update under way is doing, and the fraction of that which is done."""
        self._phase = phase
        self._phase_done = done
        self._view.changed()

    def show_update(self, metrics: dict[str, Any], seconds_allowed: float) -> None:
        """Show an update's metrics. `seconds_allowed` is what remains of the run's time limit."""
        # The latest lifespan stays on show through updates in which no life ended.
        self._metrics = self._metrics | {name: value for name, value in metrics.items() if value is not None}
        steps_left = self._total_steps - metrics["agent_step"]
        self._seconds_left = max(0, min(steps_left / metrics["SPS"], seconds_allowed))
        self._view.changed()
        if self._enabled and not self._view.is_shown:
            self._print_line(metrics)

    def _print_line(self, metrics: dict[str, Any]) -> None:
        populations = population_lines(metrics)
        if populations:
            figures = {f"{name} return": line["return"] for name, line in populations.items()}
        else:
            figures = {"lifespan": metrics["length"], "return": metrics["return"], **_losses_to_show(metrics)}
        text = "  ".join(f"{label} {_format(value)}" for label, value in figures.items())
        print(f"{self._status()}  {text}", file=self._console.file, flush=True)

    def _status(self) -> str:
        if self._seconds_left is None:
            return "in the first update"
        metrics = self._metrics
        time_left = timedelta(seconds=round(self._seconds_left))
        return (
            f"update {metrics['update']}  {metrics['agent_step']:,}/{self._total_steps:,} steps  "
            f"{metrics['SPS']:,.0f} steps/s  {time_left} left"
        )

    def _panel(self) -> RenderableType:
        # On a terminal this runs in rich's own thread, so it reads the metrics only once.
        metrics = self._metrics
        bars = Table.grid(padding=(0, 2), expand=True)
        bars.add_column(width=8)
        bars.add_column(ratio=1)
        bars.add_row("run", ProgressBar(self._total_steps, metrics.get("agent_step", 0)))
        bars.add_row(self._phase, ProgressBar(1, self._phase_done))

        parts: list[RenderableType] = [Text(self._status()), bars]
        if metrics:
            populations = population_lines(metrics)
            parts += ["", _populations_table(populations) if populations else _metrics_table(metrics)]
        return Panel(Group(*parts), title=Text(self._title), width=min(self._console.width, _MAX_PANEL_WIDTH))


def _metrics_table(metrics: dict[str, Any]) -> Table:
    """Return the speed of each phase, the losses and the lives' results, side by side."""
    seconds = {phase: metrics[f"performance/{phase}_time"] for phase in _PHASES}
    total_seconds = sum(seconds.values())
    num_steps = metrics["SPS"] * total_seconds

    phases = [
        (phase, f"{num_steps / max(spent, 1e-9):,.0f}", f"{spent / total_seconds:.0%}")
        for phase, spent in seconds.items()
    ]
    # A user's learner names its own losses, so they must not be read as rich's markup.
    losses = [(Text(name), Text(_format(value))) for name, value in _losses_to_show(metrics).items()]
    lives = [(label, _format(metrics.get(key))) for label, key in _LIFE_METRICS.items()]

    table = Table("phase", "steps/s", "time", "loss", "", "episodes", "", box=None, expand=True, pad_edge=False)
    for phase, loss, life in zip_longest(phases, losses, lives, fillvalue=("", "")):
        table.add_row(*phase, *loss, *life)
    return table


def _populations_table(populations: dict[str, dict[str, Any]]) -> Table:
    """Return a row for each population, with its steps, its lives' results and its rating."""
    columns = {**_LIFE_METRICS, "rating": "pool/rating"}
    table = Table("population", "steps", *columns, box=None, expand=True, pad_edge=False)
    for name, line in populations.items():
        table.add_row(Text(name), f"{line['agent_step']:,}", *(_format(line.get(key)) for key in columns.values()))
    return table


def _losses_to_show(metrics: dict[str, Any]) -> dict[str, float]:
    """Return the usual four losses of a policy gradient if the learner logs them, or else its first four."""
    losses = {name.removeprefix("losses/"): value for name, value in metrics.items() if name.startswith("losses/")}
    names = list(_USUAL_LOSSES) if set(_USUAL_LOSSES) <= set(losses) else list(losses)[: len(_USUAL_LOSSES)]
    return {name: losses[name] for name in names}


def _format(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
