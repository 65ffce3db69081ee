"""Progress: a live panel on a terminal or in a notebook, and a plain line an update anywhere else."""

from datetime import timedelta
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from reinforcement_learning.runs.live_view import LiveView

_PHASES = ("engine", "acting", "bookkeeping", "learning")
_LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl")
_EPISODES = {
    "lifespan": "length",
    "return": "return",
    "task progress": "stats/task/max_progress",
    "completed": "stats/task/completed",
}


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _losses_shown(metrics: dict[str, Any]) -> list[str]:
    """PPO's usual four, or else a learner's first."""
    logged = [name.removeprefix("losses/") for name in metrics if name.startswith("losses/")]
    return list(_LOSSES) if set(_LOSSES) <= set(logged) else logged[: len(_LOSSES)]


class Display:
    def __init__(self, title: str, total_steps: int, enabled: bool = True, console: Console | None = None) -> None:
        self._title, self._total_steps, self._enabled = title, total_steps, enabled
        self._console = console or Console()
        self._metrics: dict[str, Any] = {}
        self._phase, self._phase_done = "starting", 0.0
        self._seconds_left: float | None = None
        self._view = LiveView(self._console, self._panel, enabled)

    def __enter__(self) -> Self:
        self._view.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._phase, self._phase_done = "stopped", 1.0
        self._view.__exit__()

    def show_phase(self, phase: str, done: float) -> None:
        self._phase, self._phase_done = phase, done
        self._view.changed()

    def show_update(self, metrics: dict[str, Any], seconds_allowed: float) -> None:
        # The latest lifespan stays on show through updates in which nobody ended.
        self._metrics = self._metrics | {name: value for name, value in metrics.items() if value is not None}
        steps_left = self._total_steps - metrics["agent_step"]
        self._seconds_left = max(0, min(steps_left / metrics["SPS"], seconds_allowed))
        self._view.changed()
        if self._enabled and not self._view.is_shown:
            shown = {"lifespan": "length", "return": "return"} | {
                name: f"losses/{name}" for name in _losses_shown(metrics)
            }
            figures = "  ".join(f"{label} {_number(metrics[key])}" for label, key in shown.items())
            print(f"{self._status()}  {figures}", file=self._console.file, flush=True)

    def _status(self) -> str:
        if self._seconds_left is None:
            return "in the first update"
        metrics = self._metrics
        return (
            f"update {metrics['update']}  {metrics['agent_step']:,}/{self._total_steps:,} steps  "
            f"{metrics['SPS']:,.0f} steps/s  {_clock(self._seconds_left)} left"
        )

    def _panel(self) -> RenderableType:
        metrics = self._metrics
        bars = Table.grid(padding=(0, 2), expand=True)
        bars.add_column(width=8)
        bars.add_column(ratio=1)
        bars.add_row("run", ProgressBar(self._total_steps, metrics.get("agent_step", 0)))
        bars.add_row(self._phase, ProgressBar(1, self._phase_done))
        parts: list[RenderableType] = [Text(self._status()), bars]
        if metrics:
            seconds = {phase: metrics[f"performance/{phase}_time"] for phase in _PHASES}
            steps = metrics["SPS"] * sum(seconds.values())
            table = Table("phase", "steps/s", "time", "loss", "", "episodes", "", box=None, expand=True, pad_edge=False)
            losses = [(name, _number(metrics[f"losses/{name}"])) for name in _losses_shown(metrics)]
            losses += [("", "")] * (len(_PHASES) - len(losses))
            for (phase, spent), loss, (label, key) in zip(seconds.items(), losses, _EPISODES.items(), strict=True):
                speed, share = f"{steps / max(spent, 1e-9):,.0f}", f"{spent / sum(seconds.values()):.0%}"
                table.add_row(phase, speed, share, *map(Text, loss), label, _number(metrics.get(key)))
            parts += ["", table]
        return Panel(Group(*parts), title=Text(self._title), width=min(self._console.width, 100))
