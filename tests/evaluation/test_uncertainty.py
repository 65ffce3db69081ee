import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analysis.bootstrap import Resamples, Tallies, interquartile_mean, weighted_sum
from curriculum_generation.builtin import training
from evaluation.episode_files import Episodes, episode_rows
from evaluation.match import CAUSES, LIFE
from evaluation.results import write_results
from evaluation.scoring import weights_of
from tests.helpers import HELDOUT, reference

NAMES = [task.name for task in HELDOUT.tasks]
WEIGHTS = np.array([weight for _, weight in weights_of(HELDOUT.tasks).values()])


def table(name):
    return pl.read_csv(f"{name}.tsv", separator="\t")


def simulated(rng, seed, episodes, seats, chances):
    """An episode's luck touches all its agents, as a map does, so its lives are not independent."""
    tasks, luck = rng.integers(63, size=(episodes, seats)), rng.uniform(0.6, 1.4, (episodes, 1))
    cells, progress = tasks + 63 * np.arange(episodes)[:, None], rng.random(tasks.shape) < chances[tasks] * luck
    return Tallies(
        seed, *(np.bincount(cells.ravel(), w, episodes * 63).reshape(-1, 63) for w in (progress.ravel(), None))
    )


@pytest.mark.parametrize(
    ("seeds", "episodes", "seats", "by_episode"), [(1, 32, 128, True), (2, 8, 64, True), (3, 32, 32, False)]
)
def test_the_intervals_cover_the_true_score_95_times_in_100(seeds, episodes, seats, by_episode, monkeypatch):
    monkeypatch.setattr("analysis.bootstrap.DRAWS", 200)
    rng = np.random.default_rng(0)
    chances, covered = rng.uniform(0, 0.7, 63), []
    for trial in range(600):
        tallies = [simulated(rng, 9 * trial + seed, episodes, seats, chances) for seed in range(seeds)]
        if not by_episode:
            tallies = [Tallies(t.seed, t.sums.sum(0, keepdims=True), t.counts.sum(0, keepdims=True)) for t in tallies]
        _, low, high = Resamples.of(tallies).estimate(weighted_sum(WEIGHTS))
        covered.append(low <= chances @ WEIGHTS <= high)
    # With eight lives for each task in a seed, all or nothing, the error itself is poorly known. The docs say so.
    assert (0.9 if episodes == 8 else 0.925) <= np.mean(covered) <= 0.975


def test_the_interquartile_mean():
    values = np.random.default_rng(0).random((4, 10))
    assert interquartile_mean(values) == pytest.approx(100 * stats.trim_mean(values, 0.25, axis=None))
    assert interquartile_mean(np.array([[0, 0.1, np.nan, 0.2, 0.6, 1]])) == pytest.approx((7.5 + 20 + 45) / 2.5)


def write_match(progress_of, seed=1, episodes=12, tasks=HELDOUT.tasks, folder="."):
    """Each policy has each task once in every episode."""
    policies, rng = list(progress_of), np.random.default_rng(seed)
    lives = np.zeros((episodes, len(policies), len(tasks)), LIFE)
    lives["episode"], lives["player"], lives["task"] = np.indices(lives.shape)
    for index, progress in enumerate(progress_of.values()):
        lives["progress"][:, index] = progress(rng, lives[:, index].shape)
    lives["lifespan"], lives["cause"] = 1 + 1023 * lives["progress"], rng.integers(len(CAUSES), size=lives.shape)
    rows = episode_rows(lives.ravel(), seed, dict.fromkeys(policies, ""), [task.name for task in tasks], CAUSES)
    write_results(Path(folder, f"eval_pvp_{seed}.json"), Episodes(rows, weights_of(tasks), {}))


def around(mean):
    return lambda rng, shape: rng.uniform(mean - 0.1, mean + 0.1, shape)


def test_ratings_and_chances_agree_with_a_clear_difference_and_not_with_none(succeeds):
    write_match(
        {"weak": around(0.2), "strong": around(0.6), "twin": around(0.4), "other twin": around(0.4)}, episodes=60
    )
    assert "95% intervals over episodes" in succeeds("summarize", ".")
    board = table("leaderboard")
    assert board.sort("rating")["policy_name"].gather([0, 3]).to_list() == ["weak", "strong"]
    assert (
        board["score_low"][0]
        < board["score"][0]
        == table("score_summary")["weighted_score"][0]
        < board["score_high"][0]
    )
    pairs = table("head_to_head").with_columns(
        twins=pl.col("policy_name").str.contains("twin") & pl.col("opponent").str.contains("twin")
    )
    assert set(pairs.filter(~pl.col("twins"))["win_rate", "chance_better"].rows()) == {(1, 1)}
    assert 0.3 < pairs.filter("twins")["win_rate"].item() < 0.7


def test_the_unseen_score_is_over_the_44_tasks_not_in_training_and_coverage_counts_tasks(succeeds):
    seen = np.isin(NAMES, [task.name for task in training()])
    write_match({"recites": lambda rng, shape: seen, "improvises": lambda rng, shape: 0.5 * ~seen})
    succeeds("summarize", ".")
    rows = table("leaderboard")["policy_name", "score", "unseen_score", "tasks_with_progress", "tasks_sampled"].rows()
    assert rows == [
        ("recites", pytest.approx(42.5, abs=0.05), 0, 19, 63),
        ("improvises", pytest.approx(28.75, abs=0.05), 50, 44, 63),
    ]


def test_upstreams_results_rank_its_best_policy_first_with_intervals_over_seeds(succeeds):
    for path in reference("results").glob("*.json"):
        shutil.copy(path, ".")
    succeeds("summarize", ".")
    board = table("leaderboard")
    assert board["policy_name"][0] == board.sort("rating")["policy_name"][-1] == "yaofeng_200M"
    assert set(board["interval_over"]) == {"seeds"}
    scores = table("score_by_seed").filter(policy_name="yaofeng_200M")["weighted_score"].to_numpy()
    expected = stats.t.interval(0.95, 2, scores.mean(), stats.sem(scores))
    assert board["score_low", "score_high"].row(0) == pytest.approx(expected, abs=0.15)


def test_a_custom_set_is_scored_by_its_own_categories(succeeds):
    Path("t.yaml").write_text(
        "- {predicate: TickGE, args: {num_tick: [1, 2]}, category: easy}\n"
        "- {predicate: HoardGold, args: {amount: 1e9}, category: '[hard]'}\n"
        "- {predicate: TickGE, args: {num_tick: 3}}\n"
    )
    succeeds("evaluate", ".", "pve", "-n", 2, "-t", "t.yaml", "--yardstick", "random")
    output = succeeds("summarize", ".")
    assert "[hard]" in output
    assert "incomplete" not in output
    assert table("score_summary")["weighted_score"].item() == table("leaderboard")["score"].item() == 50
    assert set(table("score_category_summary")["category"]) == {"easy", "[hard]", "etc"}


def test_a_parquet_file_that_is_damaged_or_not_the_results_own_is_named(succeeds, refuses):
    write_match({"a": around(0.5)})
    results = json.loads(Path("eval_pvp_1.json").read_text())
    Path("eval_pvp_1.json").write_text(json.dumps({"renamed": results["a"]}))
    assert "eval_pvp_1.parquet is not from the same evaluation" in succeeds("summarize", ".")
    Path("eval_pvp_1.parquet").write_bytes(Path("eval_pvp_1.parquet").read_bytes()[:500])
    assert "eval_pvp_1.parquet is damaged" in refuses("summarize", ".")
