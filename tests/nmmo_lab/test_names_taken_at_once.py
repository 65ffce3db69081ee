"""Two commands that want the same name at the same time both keep their work."""

import threading
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_zoo.core.policies import policy_file
from evaluation.formats import result_files
from evaluation.replays.replay_files import metadata_path, read_metadata, read_replay
from nmmo_lab.cli import main
from nmmo_lab.workflows import replays, training
from reinforcement_learning.datasets.recorder import Recorder
from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import ONE_UPDATE, TINY, make_policy
from tests.support.results import around, match_episodes

SMALL_GAME = ["--env.num-agents", "8", "--env.num-npcs", "8", "--env.num-maps", "2", "--env.max-episode-length", "4"]
STOPPED_CLOCK = SimpleNamespace(now=lambda: datetime(2030, 1, 1))


def meanwhile(monkeypatch, owner, name, *command):
    """Run a whole command just before a function is first called, as another process might."""
    function = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, function)
        assert main([str(word) for word in command]) == 0
        return function(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("naming", [(), ("-o", "random_1.npz")])
def test_two_recordings(succeeds, monkeypatch, naming):
    record = ("record", "random", "-c", "heldout", *naming, *SMALL_GAME)
    meanwhile(monkeypatch, Recorder, "episode", *record, "-n", 1)
    output = succeeds(*record, "-n", 2)
    assert "random_1.npz: 1 episodes" in output
    assert "random_1_2.npz: 2 episodes" in output
    with Recording("random_1.npz") as shorter, Recording("random_1_2.npz") as longer:
        assert len(longer) == 2 * len(shorter)


def test_two_replays(succeeds, monkeypatch):
    monkeypatch.setattr(replays, "datetime", STOPPED_CLOCK)
    condition = ("condition", ".", "--yardstick", "random", "-t", 0, *SMALL_GAME)
    meanwhile(monkeypatch, replays, "write_replay", *condition, "--env.max-episode-length", 2)
    succeeds(*condition)

    # Each replay has its own metadata. Its items are the map, and a packet for each tick from 0.
    lengths = {
        len(list(read_replay(path))) - 2: read_metadata(metadata_path(path)).tick for path in Path().glob("*.lzma")
    }
    assert lengths == {2: 2, 4: 4}


def test_two_runs(succeeds, monkeypatch):
    monkeypatch.setattr(training, "datetime", STOPPED_CLOCK)
    train = ("train", "-a", "hybrid", *TINY, *ONE_UPDATE)
    meanwhile(monkeypatch, training, "RunFolder", *train)
    succeeds(*train)
    assert len(list(Path("runs").glob("*/trainer_state.pt"))) == 2


def test_two_imports(refuses, monkeypatch):
    policy_file.save_policy(make_policy(seed=1), Path("one.pt"))
    policy_file.save_policy(make_policy(seed=2), Path("two.pt"))
    meanwhile(monkeypatch, policy_file, "load_policy", "import", "two.pt", "new.pt")
    assert "new.pt already exists" in refuses("import", "one.pt", "new.pt")
    assert Path("new.pt").read_bytes() == Path("two.pt").read_bytes()


def test_two_results(monkeypatch):
    path = Path("eval_pvp_1.json")
    second = threading.Thread(target=result_files.write_results, args=(path, match_episodes({"second": around(0.8)})))
    as_parquet = result_files.as_parquet

    def let_the_second_write(episodes):
        monkeypatch.setattr(result_files, "as_parquet", as_parquet)
        second.start()
        second.join(0.5)  # It should have to wait for its turn.
        return as_parquet(episodes)

    monkeypatch.setattr(result_files, "as_parquet", let_the_second_write)
    result_files.write_results(path, match_episodes({"first": around(0.2)}))
    second.join()
    assert list(result_files.read_results(path)) == ["second"]
    assert list(result_files.read_results(Path(f"{path}.1.bak"))) == ["first"]
    assert len(list(Path().iterdir())) == 4
