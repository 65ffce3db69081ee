"""The viewer in a browser, with replays that are opened as files."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from agent_zoo.core.players.yardsticks import Yardstick
from evaluation.replays.replay_files import metadata_path, read_replay
from nmmo_sim.colours import colours_of, nth_colour
from nmmo_sim.game import DeathCause
from nmmo_sim.picture import CAUSE_COLOURS, rgb
from nmmo_sim.tasks.definition import Predicate, Task
from tests.analysis.browser import MARKUP, NEEDS_BROWSER
from tests.analysis.viewer.support import (
    colour_at,
    expect_tick,
    go_to,
    pixel_in_agent,
    pixel_of,
    record,
    record_players,
)
from tests.helpers import make_world_config

pytestmark = NEEDS_BROWSER

# Under these rules, agents soon kill each other or starve.
FRAIL_AGENTS = {
    "PLAYER_BASE_HEALTH": 30,
    "COMBAT_SPAWN_IMMUNITY": 0,
    "MAP_CENTER": 32,
    "PROFESSION_SYSTEM_ENABLED": False,
    "RESOURCE_BASE": 20,
    "RESOURCE_STARVATION_RATE": 30,
}


def read_packets(path):
    _, *packets = read_replay(path)
    return [json.loads(packet) for packet in packets]


def tile_of(entity):
    return entity["base"]["r"], entity["base"]["c"]


def click_map(page, x, y):
    page.locator("#map").click(position={"x": x, "y": y})


def test_a_replay_plays_pauses_scrubs_zooms_and_shows_a_clicked_agent(page, succeeds):
    task = Task(f"</script>{MARKUP}", {}, Predicate("TickGE", {"num_tick": 200}))
    players = {name: Yardstick("forager", 0) for name in (MARKUP, "plain")}
    world_config = make_world_config(tasks=[task], num_agents=16, num_npcs=30, max_episode_length=60)
    path, metadata = record_players("a game", players, world_config)
    succeeds("view", path)
    url_schemes = set()
    page.on("request", lambda request: url_schemes.add(urlsplit(request.url).scheme))
    page.goto(Path("a game.replay.html").resolve().as_uri())
    expect(page.locator("#tick")).to_have_text("tick 0 of 60")
    expect(page.locator("#policies li")).to_have_text([f"{MARKUP}8 of 8 alive", "plain8 of 8 alive"])

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#tick")).not_to_have_text("tick 0 of 60")
    page.evaluate("clock.isPlaying && byId('play').click()")  # On a slow machine, it may have ended by itself.
    page.locator("#scrub").fill("50")
    expect(page.locator("#tick")).to_have_text("tick 50 of 60")

    agents = read_packets(path)[50]["player"]
    richest = max(agents, key=lambda agent_id: len(agents[agent_id]["inventory"]["items"]))
    agent = agents[richest]
    x, y = pixel_of(page, *tile_of(agent))
    assert colour_at(page, x, y) == rgb(colours_of(players)[metadata.agents[int(richest)].policy].on_map)

    click_map(page, x, y)
    expect(page.locator("#task")).to_contain_text(f"</script>{MARKUP}")
    expect(page.locator("#progress")).to_have_text("25%")
    expect(page.locator("#health")).to_have_text(str(agent["resource"]["health"]["val"]))
    item_names = [re.compile(item["item"]) for item in agent["inventory"]["items"]]
    expect(page.locator("#inventory li")).to_have_text(item_names)

    tile_size = page.evaluate("tileSize()")
    page.get_by_role("button", name="Zoom in").click()
    assert page.evaluate("tileSize()") == 2 * tile_size
    assert url_schemes <= {"file", "blob", "data"}


class Deaths:
    """A recorded game with many deaths, of which `killed` was by an agent, and `starved` on a tile by itself."""

    def __init__(self):
        self.path, self.metadata = record("deaths", ("random", "tactician"), num_agents=32, rules=FRAIL_AGENTS)
        self.all = self.metadata.deaths
        self._packets = read_packets(self.path)

        self.killed = next(death for death in self.all if death.cause == DeathCause.AGENT)
        self.killer_name = f"agent {self.killed.killer} ({self.metadata.agents[self.killed.killer].policy})"
        hungry = [death for death in self.all if death.cause in (DeathCause.HUNGER, DeathCause.HUNGER_AND_THIRST)]
        self.starved = next(death for death in hungry if self._was_alone(death))

    def tile_of(self, death):
        return tile_of(self._packets[death.tick]["player"][str(death.agent)])

    def _was_alone(self, death):
        packet = self._packets[death.tick]
        tiles = [tile_of(entity) for entity in (packet["player"] | packet["npc"]).values()]
        return tiles.count(self.tile_of(death)) == 1


def test_the_list_of_deaths_leads_to_a_deaths_tick_and_names_the_killer(page, view):
    deaths = Deaths()
    view(deaths.path)
    expect(page.locator("#deaths li")).to_have_count(len(deaths.all))
    page.locator("#deaths button").nth(deaths.all.index(deaths.killed)).click()
    expect_tick(page, deaths.killed.tick)
    expect(page.locator("#state")).to_contain_text(f"Tick {deaths.killed.tick}: killed by {deaths.killer_name}.")


def test_a_deaths_marks_have_the_colour_of_its_cause_and_lead_to_its_tick(page, view):
    deaths = Deaths()
    view(deaths.path)

    # On the timeline, the lowest cause is at the bottom of its stack.
    last_tick = deaths.all[-1].tick
    x = page.evaluate(f"Math.round(timelineX({last_tick}) / MARK_WIDTH) * MARK_WIDTH")
    lowest_cause = min(death.cause for death in deaths.all if death.tick == last_tick)
    assert colour_at(page, x, 23, "timeline") == rgb(CAUSE_COLOURS[lowest_cause])
    page.locator("#timeline").click(position={"x": x, "y": 20})
    expect_tick(page, last_tick)

    # On the map, its cross stays to the end.
    page.locator("#choose").select_option("0")
    go_to(page, deaths.starved.tick)
    x, y = pixel_of(page, *deaths.tile_of(deaths.starved))
    assert colour_at(page, x, y) == rgb(CAUSE_COLOURS[deaths.starved.cause])
    go_to(page, deaths.metadata.tick)
    click_map(page, x, y)
    expect_tick(page, deaths.starved.tick)
    expect(page.locator("#state")).to_contain_text("died of hunger")
    expect(page.locator("#food")).to_have_text("0")
    expect(page.locator("#health-bar")).to_have_attribute("max", "30")


def test_without_metadata_a_death_says_only_who_struck_the_agent(page, view):
    deaths = Deaths()
    metadata_path(deaths.path).unlink()  # nmmo's own replays have none.
    view(deaths.path)

    def line_of(death):
        return page.locator("#deaths li").filter(has_text=re.compile(rf"^agent {death.agent} "))

    expect(page.locator("#causes li")).to_have_text([f"cause not recorded{len(deaths.all)}"])
    expect(line_of(deaths.killed)).to_contain_text(deaths.killer_name)
    expect(line_of(deaths.starved)).to_contain_text("nobody struck it")


def test_a_team_or_a_policy_is_followed_and_kings_and_winners_are_shown(page, view):
    path, metadata = record("kings", ("random", "tactician"), game="protect_the_king", team_size=4, num_agents=8)
    view(path)
    winning_team = metadata.agents[metadata.winners[0]].team
    losing_team = 1 - winning_team
    expect(page.locator("#outcome")).to_have_text(f"Result: tactician wins. {metadata.reason}")
    expect(page.locator("#choose option").nth(5)).to_contain_text("king 5")

    first_death = metadata.deaths[0]
    go_to(page, first_death.tick - 1)
    losers_pixel = pixel_in_agent(page, first_death.agent)
    losers_colour = rgb(nth_colour(losing_team).on_map)
    assert colour_at(page, *losers_pixel) == losers_colour

    page.locator("#standings button", has_text="tactician").click()
    expect(page.locator("#members li")).to_have_text([f"{agent}alive" for agent in metadata.winners])
    winners_deaths = [death for death in metadata.deaths if death.agent in metadata.winners]
    expect(page.locator("#deaths li")).to_have_count(len(winners_deaths))
    assert colour_at(page, *losers_pixel) != losers_colour  # It has faded.

    page.locator("#policies button", has_text="random").click()
    go_to(page, metadata.tick)
    losers_deaths = sorted((death.agent, death.tick) for death in metadata.deaths if death not in winners_deaths)
    expect(page.locator("#members li")).to_have_text([f"{agent}died at {tick}" for agent, tick in losers_deaths])
    expect(page.locator("#deaths")).to_contain_text("died with its king")


def test_the_fog_and_the_hill_are_shown(page, view):
    path, metadata = record("hill", game="king_of_the_hill", rules={"DEATH_FOG_ONSET": 5, "DEATH_FOG_SPEED": 0.3})
    view(path)
    tiles_shown = 43  # The map is 40 wide, in an array of 160.
    canvas_size = page.evaluate("Math.min(mapCanvas.width, mapCanvas.height) - 2 * MAP_MARGIN")
    assert page.evaluate("tileSize()") * tiles_shown == pytest.approx(canvas_size)
    corner = pixel_of(page, 60, 60)
    rim_of_hill = pixel_of(page, 80, 80 - 1.2)
    _, _, blue_without_fog = colour_at(page, *corner)
    assert colour_at(page, *rim_of_hill) == (255, 255, 255)

    go_to(page, metadata.tick)
    holding_team = metadata.agents[metadata.winners[0]].team
    _, _, blue_in_fog = colour_at(page, *corner)
    assert blue_in_fog > blue_without_fog + 30  # The fog is purple.
    assert page.evaluate("colourOf(game.scenes.at(-1).holder)") == nth_colour(holding_team).on_map


def test_a_revived_agent_is_shown_as_frozen(page, view):
    path, _ = record("race", ("random",), game="race_to_center", rules={"RESOURCE_DEPLETION_RATE": 30})
    view(path)
    page.locator("#deaths button").first.click()
    expect(page.locator("#state")).to_contain_text("; revived")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#state")).to_have_text("Frozen for 9 more ticks. Revivals so far: 1.")


def test_each_teams_recons_and_their_tokens_are_shown(page, view):
    path, metadata = record("raid", game="radio_raid", num_agents=40, max_episode_length=8)
    view(path)
    recons = page.locator("#choose option", has_text="recon")
    expect(recons).to_have_count(32)
    for recon in recons.evaluate_all("options => options.map(option => Number(option.value))"):
        team_colour = nth_colour(metadata.agents[recon].team).on_map
        assert colour_at(page, *pixel_in_agent(page, recon)) == rgb(team_colour)  # Eight teams' recons share a tile.

    go_to(page, metadata.tick)
    recon = recons.first.get_attribute("value")
    page.locator("#choose").select_option(recon)
    tokens = [token for _, sender, token in metadata.tokens if sender == int(recon)]
    expect(page.locator("#state")).to_have_text(f"It cannot move or be hurt. Token {tokens[-1]}.")
    expect(page.locator("#food")).to_be_hidden()


def test_the_arrows_step_whichever_control_has_the_focus_but_space_presses_a_focused_button(page, view):
    path, _ = record("keys", max_episode_length=200, num_agents=4)
    view(path)
    for control in ("#speed", "#scrub", "#choose", "#play", "#zoom-in"):
        go_to(page, 5)
        page.locator(control).focus()
        for key in ("ArrowRight", "Shift+ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        expect_tick(page, 5 + 1 + 10 - 1)
        # None of the keys reached the control.
        assert page.evaluate("[camera.zoom, byId('speed').value, chosen.agent]") == [1, "10", 0]

    page.keyboard.press("Space")
    assert page.evaluate("[camera.zoom, clock.isPlaying]") == [2, False]

    page.locator("#zoom-in").click()  # A click leaves no focus.
    for label in ("Pause", "Play"):
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text(label)
    assert page.evaluate("camera.zoom") == 4
