"""The viewer in Chromium: replays opened as files, and live games from a server on this machine."""

import http.client
import json
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from analysis.viewer.live import LiveServer
from analysis.viewer.scenes import scenes_of_replay
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import metadata_path, read_replay, write_metadata, write_replay
from nmmo_sim.game import DeathCause
from nmmo_sim.picture import CAUSE_COLOURS, POLICY_COLOURS, rgb
from nmmo_sim.tasks.definition import Predicate, Task
from tests.analysis.browser import MARKUP, NEEDS_BROWSER
from tests.helpers import make_policy, make_world_config, read_until, start

pytestmark = NEEDS_BROWSER

SMALL_GAME = {"num_agents": 16, "num_npcs": 20, "num_maps": 1, "max_episode_length": 60}
# Under these rules, agents soon kill each other or starve.
FRAIL_AGENTS = {
    "PLAYER_BASE_HEALTH": 30,
    "COMBAT_SPAWN_IMMUNITY": 0,
    "MAP_CENTER": 32,
    "PROFESSION_SYSTEM_ENABLED": False,
    "RESOURCE_BASE": 20,
    "RESOURCE_STARVATION_RATE": 30,
}


def record(name, yardsticks=("tactician",), **env):
    """Record a small game among some yardsticks, and return the replay's path and its metadata."""
    players = {yardstick: Yardstick(yardstick, 0) for yardstick in yardsticks}
    return record_players(name, players, make_world_config(**SMALL_GAME | env))


def record_players(name, players, world_config):
    recorder = ReplayRecorder(players, world_config, "native", 1)
    path = Path(f"{name}.replay.lzma")
    write_replay(path, recorder.tiles, recorder.packets())
    write_metadata(metadata_path(path), recorder.metadata)
    return path, recorder.metadata


def read_packets(path):
    _, *packets = read_replay(path)
    return [json.loads(packet) for packet in packets]


def tile_of(entity):
    return entity["base"]["r"], entity["base"]["c"]


@pytest.fixture
def view(page, succeeds):
    """A function that makes a replay's page, and opens that as a file."""

    def open_replay(path):
        succeeds("view", path, "--no-open")
        page.goto(path.with_suffix(".html").resolve().as_uri())
        expect_tick(page, 0)

    return open_replay


def go_to(page, tick):
    page.locator("#scrub").fill(str(tick))
    expect_tick(page, tick)


def expect_tick(page, tick):
    expect(page.locator("#tick")).to_contain_text(f"tick {tick} of")


def colour_at(page, x, y, canvas="map"):
    """Return the red, green and blue of a canvas's pixel, after the next frame."""
    script = """async ([id, x, y]) => {
      await new Promise(requestAnimationFrame);
      return [...byId(id).getContext("2d").getImageData(x, y, 1, 1).data];
    }"""
    return tuple(page.evaluate(script, [canvas, x, y])[:3])


def click_map(page, x, y):
    page.locator("#map").click(position={"x": x, "y": y})


def pixel_of(page, row, col):
    """Return the (x, y) on the map's canvas of the middle of a tile."""
    script = """([row, col]) => [
      (col + 0.5 - camera.x) * tileSize() + mapCanvas.width / 2,
      (row + 0.5 - camera.y) * tileSize() + mapCanvas.height / 2,
    ]"""
    return page.evaluate(script, [row, col])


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
    expect(page.locator("#policies li")).to_have_text([f"{MARKUP}8", "plain8"])

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#tick")).not_to_have_text("tick 0 of 60")
    page.evaluate("clock.isPlaying && byId('play').click()")  # On a slow machine, it may have ended by itself.
    page.locator("#scrub").fill("50")
    expect(page.locator("#tick")).to_have_text("tick 50 of 60")

    agents = read_packets(path)[50]["player"]
    richest = max(agents, key=lambda agent_id: len(agents[agent_id]["inventory"]["items"]))
    agent = agents[richest]
    x, y = pixel_of(page, *tile_of(agent))
    policy_index = sorted(players).index(metadata.agents[int(richest)].policy)
    assert colour_at(page, x, y) == rgb(POLICY_COLOURS[policy_index])

    click_map(page, x, y)
    expect(page.locator("#task")).to_have_text(f"</script>{MARKUP}")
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
    expect(page.locator("#outcome")).to_contain_text(f"Won by team {winning_team} (tactician), with a score of 1.00")
    expect(page.locator("#choose option").nth(5)).to_contain_text("king 5")

    first_death = metadata.deaths[0]
    go_to(page, first_death.tick - 1)
    loser = page.evaluate(f"currentEntities().get({first_death.agent})")
    losers_pixel = pixel_of(page, loser["row"], loser["col"])
    assert colour_at(page, *losers_pixel) == rgb(POLICY_COLOURS[0])

    page.locator("#teams button").nth(winning_team).click()
    expect(page.locator("#members li")).to_have_text([f"{agent}alive" for agent in metadata.winners])
    winners_deaths = [death for death in metadata.deaths if death.agent in metadata.winners]
    expect(page.locator("#deaths li")).to_have_count(len(winners_deaths))
    assert colour_at(page, *losers_pixel) != rgb(POLICY_COLOURS[0])  # It has faded.

    page.locator("#policies button", has_text="random").click()
    go_to(page, metadata.tick)
    losers_deaths = sorted((death.agent, death.tick) for death in metadata.deaths if death not in winners_deaths)
    expect(page.locator("#members li")).to_have_text([f"{agent}died at {tick}" for agent, tick in losers_deaths])
    expect(page.locator("#deaths")).to_contain_text("died with its king")
    expect(page.locator("#teams li").nth(losing_team)).to_have_text(f"team {losing_team}: random0")


def test_the_fog_and_the_hill_are_shown(page, view):
    path, metadata = record("hill", game="king_of_the_hill", rules={"DEATH_FOG_ONSET": 5, "DEATH_FOG_SPEED": 0.3})
    view(path)
    tiles_shown = 43  # The map is 40 wide, in an array of 160.
    canvas_size = page.evaluate("Math.min(mapCanvas.width, mapCanvas.height)")
    assert page.evaluate("tileSize()") * tiles_shown == pytest.approx(canvas_size)
    corner = pixel_of(page, 60, 60)
    rim_of_hill = pixel_of(page, 80, 80 - 1.2)
    _, _, blue_without_fog = colour_at(page, *corner)
    assert colour_at(page, *rim_of_hill) == (255, 255, 255)

    go_to(page, metadata.tick)
    holding_team = metadata.agents[metadata.winners[0]].team
    expect(page.locator("#hill")).to_contain_text(f"(team {holding_team}) seized the hill at tick")
    _, _, blue_in_fog = colour_at(page, *corner)
    assert blue_in_fog > blue_without_fog + 30  # The fog is purple.
    assert page.evaluate("colourOf(game.scenes.at(-1).holder)") == POLICY_COLOURS[holding_team]


def test_a_revived_agent_is_shown_as_frozen(page, view):
    path, _ = record("race", ("random",), game="race_to_center", rules={"RESOURCE_DEPLETION_RATE": 30})
    view(path)
    page.locator("#deaths button").first.click()
    expect(page.locator("#state")).to_contain_text("; revived")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#state")).to_have_text("Frozen for 9 more ticks. Revivals so far: 1.")


def test_recons_and_their_tokens_are_shown(page, view):
    path, metadata = record("raid", game="radio_raid", num_agents=40, max_episode_length=8)
    view(path)
    recons = page.locator("#choose option", has_text="recon")
    expect(recons).to_have_count(32)

    go_to(page, metadata.tick)
    recon = recons.first.get_attribute("value")
    page.locator("#choose").select_option(recon)
    tokens = [token for _, sender, token in metadata.tokens if sender == int(recon)]
    expect(page.locator("#state")).to_have_text(f"It cannot move or be hurt. Token {tokens[-1]}.")
    expect(page.locator("#food")).to_be_hidden()


def test_space_and_the_arrows_play_and_step_whichever_control_was_used_last(page, view):
    path, _ = record("keys", max_episode_length=200, num_agents=4)
    view(path)
    for control in ("#zoom-in", "#speed", "#scrub", "#choose", "#play"):
        go_to(page, 5)
        page.locator(control).focus()
        for key in ("ArrowRight", "Shift+ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        expect_tick(page, 5 + 1 + 10 - 1)
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            expect(page.locator("#play")).to_have_text(label)
        # None of the keys reached the control.
        assert page.evaluate("[camera.zoom, byId('speed').value, chosen.agent]") == [1, "10", 0]


def send_all(server, *scenes):
    for scene in scenes:
        server.send(scene)


def test_a_late_page_joins_the_present_keeps_a_paused_view_and_reconnects(page):
    path, _ = record("long", max_episode_length=150, num_agents=8)
    setting, *ticks, ending = scenes_of_replay(path)
    assert len(ticks) > 100
    tick_on_joining = len(ticks) - 11
    status = page.locator("#status")
    present_button = page.locator("#present")

    with LiveServer("127.0.0.1", 0) as server:
        send_all(server, setting, *ticks[:-10])
        page.goto(server.url)
        expect(status).to_have_text("Live")
        assert page.evaluate("clock.time") == tick_on_joining

        page.get_by_role("button", name="Pause").click()
        send_all(server, *ticks[-10:])
        expect(status).to_have_text("10 ticks behind the game.")
        server.send(ending)
        expect(status).to_contain_text("This game is over")
        send_all(server, setting | {"title": "second"}, *ticks[:20])
        expect(status).to_contain_text("A new game has begun")
        expect_tick(page, tick_on_joining)

        present_button.click()
        expect(page.locator("#tick")).to_have_text("tick 19 of 19")
        expect(page.locator("#title")).to_have_text("second")
    expect(status).to_contain_text("stopped")

    with LiveServer("127.0.0.1", urlsplit(server.url).port) as server:
        send_all(server, setting | {"title": "third"}, *ticks[:30])
        expect(page.locator("#tick")).to_have_text("tick 29 of 29")
        expect(status).to_have_text("Live")
        expect(present_button).to_be_hidden()


def ignore_interrupts():
    """Start a process as a script's `&` does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def assert_other_sites_are_refused(url):
    """Ask the server at `url` as another site's page would, which shows only in the requests' headers."""
    for origin in ("http://example.org", f"http://127.0.0.1:{url.port + 1}", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{url.netloc}/game", origin=origin, proxy=None)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("GET", "/", headers={"Host": f"example.org:{url.port}"})
    assert connection.getresponse().status == 403


def test_watch_streams_a_live_game_to_its_own_page_only(page):
    save_policy(make_policy(), Path(f"{MARKUP}.pt"))
    with start("watch", ".", "--yardstick", "forager", "--speed", 50, preexec_fn=ignore_interrupts) as process:
        try:
            url = urlsplit(read_until(process, "Watch at").split()[2])
            assert url.hostname == "127.0.0.1"
            page.goto(url.geturl())
            expect(page.locator("#tick")).to_have_text(re.compile(r"tick [1-9]\d+ of"))
            expect(page.locator("#policies li").first).to_contain_text(MARKUP)
            page.locator("#choose").select_option("5")
            expect(page.locator("#task")).to_contain_text("(")
            assert_other_sites_are_refused(url)

            process.send_signal(signal.SIGINT)
            output, _ = process.communicate(timeout=60)
            assert "Traceback" not in output
        finally:
            process.kill()
    assert process.returncode == 0
    expect(page.locator("#status")).to_contain_text("stopped")
