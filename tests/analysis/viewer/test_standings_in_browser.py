"""What the page tells someone who does not know the game: who is on which team, who leads, who won and why."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from nmmo_sim.games import GAMES
from tests.analysis.browser import DESKTOP, MARKUP, NEEDS_BROWSER, PHONE
from tests.analysis.viewer.support import go_to, record
from tests.helpers import SAMPLES

pytestmark = NEEDS_BROWSER

TEN_GAMES = [name for name in GAMES if ":" not in name]
PLAYERS = ("random", "tactician")
ROWS = """() => [...document.querySelectorAll("#standings .standing")].map(
  (row) => [...row.children].map((cell) => cell.textContent),
)"""
PAGE_FITS_ITS_WIDTH = """() => [document.documentElement, ...document.querySelectorAll("header, aside")].every(
  (element) => element.scrollWidth <= element.clientWidth,
)"""


def standings_on(metadata, tick):
    """Return each team's rank and text on a tick."""
    return {team: (rank, text) for changed, team, rank, _, text in metadata.standings if changed <= tick}


def assert_rows_are_the_standings(page, metadata, tick):
    go_to(page, tick)
    standings = standings_on(metadata, tick)
    player_of = {agent if facts.team is None else facts.team: facts.policy for agent, facts in metadata.agents.items()}
    first_number = min(player_of)  # Teams count from 0, and agents from 1.
    rows = page.evaluate(ROWS)
    ranks = []
    for place, number, player, text in rows:
        rank, expected_text = standings[int(number) - first_number]
        assert (player, text) == (player_of[int(number)], expected_text)
        assert int(place[:-2] or 1) == rank
        ranks.append(rank)
    assert ranks == sorted(rank for rank, _ in standings.values())[:16]

    if ranks.count(1) == 1:
        _, number, player, text = rows[0]
        expect(page.locator("#lead")).to_have_text(re.compile(rf"^\w+ {number} \({player}\) .*: {re.escape(text)}\.$"))


@pytest.mark.parametrize("game", [*TEN_GAMES, "meta:pk_only"])
def test_each_game_shows_its_goal_standings_and_result_on_a_desktop_and_a_phone(page, view, game):
    num_agents = 40 if game == "radio_raid" else 32
    path, metadata = record("game", PLAYERS, game=game, num_agents=num_agents, num_npcs=256, max_episode_length=30)
    view(path)
    expect(page.locator("#goal")).to_have_text(metadata.game.goal)
    expect(page.locator("#reason")).to_have_text(metadata.reason)
    for player in {metadata.agents[agent].policy for agent in metadata.winners}:
        expect(page.locator("#verdict")).to_contain_text(player)
    for tick in (metadata.tick, metadata.tick // 2):
        assert_rows_are_the_standings(page, metadata, tick)

    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        page.evaluate("scrollTo(0, 0)")
        assert page.evaluate(PAGE_FITS_ITS_WIDTH)
        for part in ("#goal", "#outcome", "#lead", "#map", "#play"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_users_own_game_speaks_in_its_own_words_which_stay_text(page, view):
    game = replace(
        GAMES["team_battle"],
        name="own",
        winners=lambda frame: [1] if frame.worlds["tick"][0] == 5 else None,
        how_won=f"Goal {MARKUP}",
        standings=lambda frame: {0: (0.2, "behind"), 1: (0.7, MARKUP)},
        reason=lambda frame, teams: f"Reason {MARKUP}",
    )
    path, _ = record("own", game=game, num_agents=4, team_size=2)
    view(path)
    expect(page.locator("#goal")).to_have_text(f"Goal {MARKUP}")
    expect(page.locator("#lead")).to_have_text(f"Team 1 leads: {MARKUP}.")
    expect(page.locator("#standings .value")).to_have_text([MARKUP, "behind"])
    expect(page.locator("#reason")).to_have_text(f"Reason {MARKUP}")


def test_sixteen_teams_fit_a_small_desktop_below_the_longest_goal(page, view):
    path, _ = record("hill", PLAYERS, game="king_of_the_hill", num_agents=32, team_size=2)
    page.set_viewport_size(DESKTOP)
    view(path)
    expect(page.locator("#standings li")).to_have_count(16)
    expect(page.locator("#standings li").last).to_be_in_viewport(ratio=0.99)

    key = page.locator("#marks")
    for mark in ("its team's number", "The hill", "token", "attack", "A death", "A winner", "The chosen agent"):
        expect(key).to_contain_text(mark)
    expect(key).not_to_contain_text("king")


def test_many_agents_show_their_best_until_all_or_one_players_are_asked_for(page, view):
    path, _ = record("race", PLAYERS, game="race_to_center", num_agents=20, max_episode_length=5)
    view(path)
    expect(page.locator("#standings li")).to_have_count(16)
    page.get_by_role("button", name="Show all 20").click()
    expect(page.locator("#standings li")).to_have_count(20)
    page.locator("#policies button", has_text="random").click()
    expect(page.locator("#standings .player")).to_have_text(["random"] * 10)


def test_a_game_that_nobody_wins_compares_the_players_mean_progress(page, view):
    path, metadata = record("tasks", PLAYERS)
    view(path)
    go_to(page, metadata.tick)
    progress = {agent: value for _, agent, value in metadata.progress}
    for player in PLAYERS:
        values = [progress.get(agent, 0) for agent, facts in metadata.agents.items() if facts.policy == player]
        expect(page.locator("#lead")).to_contain_text(f"{player} {int(100 * sum(values) / len(values))}%")


def test_older_replays_open_and_claim_only_what_they_hold(page, view):
    shutil.copytree(SAMPLES / "replay_v2", ".", dirs_exist_ok=True)
    view(Path("kings.replay.lzma"))
    expect(page.locator("#reason")).to_have_text(re.compile(r"Team 0 won on tick \d+, with a score of 1.00."))
    expect(page.locator("#lead")).to_contain_text("no standings")
    expect(page.locator("#standings .value")).to_have_text(["4 of 4 alive"] * 2)

    shutil.copytree(SAMPLES / "formats_v1" / "played", ".", dirs_exist_ok=True)
    view(next(Path().glob("replay_*.lzma")))
    expect(page.locator("#goal")).to_contain_text("does not say")
    expect(page.locator("#outcome")).to_be_hidden()
