"""A progress bar on a terminal or in a notebook, and a line for each tenth anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TextColumn

from reinforcement_learning.runs.live_view import LiveView


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances it."""
    console = Console()
    bar = Progress(TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:], console=console)
    task = bar.add_task(title, total=total)

    def advance(count: int) -> None:
        before = bar.tasks[0].percentage
        bar.advance(task, count)
        view.changed()
        if not view.is_shown and bar.tasks[0].percentage // 10 > before // 10:
            print(f"{title}: {bar.tasks[0].percentage:.0f}%", flush=True)

    with LiveView(console, lambda: bar.make_tasks_table(bar.tasks)) as view:
        yield advance
