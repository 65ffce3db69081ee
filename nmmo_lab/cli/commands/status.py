"""Say how far some runs have got, a line for each, and what changed while they trained."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from nmmo_common.files import require_folder
from nmmo_common.locks import lock_holder
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_sim.settings import parse_count
from reinforcement_learning.history.record import read_history
from reinforcement_learning.history.wording import describe_edit, describe_stretches, version_of
from reinforcement_learning.runs.run_files import (
    HISTORY_FILE,
    LOCK_FILE,
    METRICS_FILE,
    is_in_use,
    population_folders,
    read_lines,
)


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="*", default=[Path("runs")], metavar="DIR", help="runs, or folders of them [runs]"
    )
    parser.add_argument("--history", action="store_true", help="also say what each run began with")
    args = parser.read(arguments)
    for folder in args.folders:
        require_folder(folder)
        runs_inside = [config.parent for config in sorted(folder.glob(f"*/{CONFIG_FILE}"))]
        for run_folder in runs_inside or [folder]:
            print(f"{run_folder.resolve().name}  {_describe_progress(run_folder)}")
            for population in population_folders(run_folder):
                print(f"    {population.name}  {_describe_population(population)}")
            for line in _describe_history(run_folder, with_beginning=args.history):
                print(f"    {line}")


def _describe_history(run_folder: Path, with_beginning: bool) -> list[str]:
    """Return a line for each stretch of a run's logged updates but the first, and for each harmless edit."""
    last_lines = deque(read_lines(run_folder / METRICS_FILE), maxlen=1)
    if not last_lines or not (with_beginning or (run_folder / HISTORY_FILE).is_file()):
        return []
    history = read_history(run_folder).up_to(last_lines[0]["update"])
    lines = [
        f"from step {stretch.agent_step:,} (nmmo-lab {version_of(stretch)}): {words}"
        for stretch, words in describe_stretches(history)
        if with_beginning or stretch.update
    ]
    return lines + [describe_edit(edit) for edit in history.harmless_edits]


def _describe_progress(run_folder: Path) -> str:
    """Return a run's state, how many of its steps it has taken, and its latest speed."""
    last_lines = deque(read_lines(run_folder / METRICS_FILE), maxlen=1)
    if not last_lines or not (run_folder / CONFIG_FILE).is_file():
        return "no update yet"
    metrics = last_lines[0]
    if "run_step" in metrics:  # How far its run has come, and whether that is training, is the run's to say.
        return f"a population  {_describe_population(run_folder)}"
    steps = metrics["agent_step"]
    train = read_config(run_folder / CONFIG_FILE).general.get("train", {})
    total_steps = parse_count(train.get("total_timesteps"))
    if not isinstance(total_steps, int):
        return f"{steps:,} steps"

    state = _describe_state(run_folder, is_finished=steps >= total_steps)
    fraction = min(steps / total_steps, 1)
    return f"{state}  {fraction:.0%}  {steps:,}/{total_steps:,} steps  {metrics['SPS']:,.0f} steps/s"


def _describe_population(folder: Path) -> str:
    """Return how many steps a population has taken, and which part of its run's they are."""
    last_lines = deque(read_lines(folder / METRICS_FILE), maxlen=1)
    if not last_lines:
        return "no update yet"
    metrics = last_lines[0]
    return f"{metrics['agent_step']:,} steps  {metrics['agent_step'] / metrics['run_step']:.0%} of the run's"


def _describe_state(run_folder: Path, is_finished: bool) -> str:
    if not is_in_use(run_folder):
        return "finished" if is_finished else "stopped"
    # A lock that names its holder outlives that process, which may have been killed on another node.
    holder = lock_holder(run_folder / LOCK_FILE)
    return f"locked by {holder}" if holder else "training"
