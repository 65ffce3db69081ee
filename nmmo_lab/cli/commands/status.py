"""Say how far some runs have got, a line for each."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from nmmo_common.files import require_folder
from nmmo_common.locks import lock_holder
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_sim.settings import parse_count
from reinforcement_learning.runs.run_files import LOCK_FILE, METRICS_FILE, is_in_use, read_lines


def _progress(run: Path) -> str:
    lines = deque(read_lines(run / METRICS_FILE), maxlen=1)
    if not lines or not (run / CONFIG_FILE).is_file():
        return "no update yet"
    steps, total = (
        lines[0]["agent_step"],
        parse_count(read_config(run / CONFIG_FILE).general.get("train", {}).get("total_timesteps")),
    )
    if not isinstance(total, int):
        return f"{steps:,} steps"
    state = "training" if is_in_use(run) else "finished" if steps >= total else "stopped"
    if state == "training" and (holder := lock_holder(run / LOCK_FILE)):  # which may have been killed on another node
        state = f"locked by {holder}"
    return f"{state}  {min(steps / total, 1):.0%}  {steps:,}/{total:,} steps  {lines[0]['SPS']:,.0f} steps/s"


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="*", default=[Path("runs")], metavar="DIR", help="runs, or folders of them [runs]"
    )
    for folder in parser.read(arguments).folders:
        require_folder(folder)
        for path in [path.parent for path in sorted(folder.glob(f"*/{CONFIG_FILE}"))] or [folder]:
            print(f"{path.resolve().name}  {_progress(path)}")
