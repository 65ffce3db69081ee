"""The default game's engine beside another checkout's, in turns: python benchmarks/engine_against_checkout.py FOLDER

Each plays the recording of `nmmo-lab bench engine` on one world. Turns are short, so both meet the same machine.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

TURNS = 15
_PLAYER = """
import sys
from curriculum_generation.curriculum import load_curriculum
from nmmo_lab.benchmarks import engine
WorldConfig = getattr(engine, "WorldConfig", None) or engine.Rules  # its name in older checkouts
rules = WorldConfig(load_curriculum("training").tasks, early_stop=8)
episodes, engine._LEAST_SECONDS = engine._record(rules, sys.argv[1], 20_000), 0.3
steps = sum(len(ids) for episode in episodes for ids, _ in episode)
for _ in sys.stdin:
    print(steps / engine._native_seconds(rules, episodes, 1, 1), flush=True)
"""


def compare(other: Path, driver: str) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    players = [
        subprocess.Popen(
            [sys.executable, "-c", _PLAYER, driver],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
            text=True,
            **pipes,
        )  # type: ignore[call-overload]
        for root in (Path(__file__).parents[1], other.resolve())
    ]

    def turn(player: subprocess.Popen) -> float:
        assert player.stdin and player.stdout
        print(file=player.stdin, flush=True)
        return float(player.stdout.readline())

    ours, theirs = zip(*[[turn(player) for player in players] for _ in range(TURNS)], strict=True)
    ratios = sorted(here / there for here, there in zip(ours, theirs, strict=True))
    print(
        f"{driver}: {statistics.median(ours):,.0f} steps a second here and {statistics.median(theirs):,.0f} there, "
        f"a ratio of {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    )
    for player in players:
        player.communicate()


if __name__ == "__main__":
    for name in ("random", "adventurer"):
        compare(Path(sys.argv[1]), name)
