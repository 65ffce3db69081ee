import functools
import http.client
import json
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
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
from tests.analysis.test_uncertainty import around, write_match
from tests.helpers import make_policy, read_until, rules, start

pytestmark = pytest.mark.loopback
MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 750}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        yield page
        assert not [error for error in errors if "WebSocket connection" not in error]  # it tries to reconnect
        assert not page.locator("img[src=x]").count()


def record(name, players=("tactician",), **env):
    game = rules(**{"num_agents": 16, "num_npcs": 20, "num_maps": 1, "max_episode_length": 60} | env)
    recording = ReplayRecorder({player: Yardstick(player, 0) for player in players}, game, "native", 1)
    write_replay(path := Path(f"{name}.replay.lzma"), recording.tiles, recording.packets())
    write_metadata(metadata_path(path), recording.metadata)
    return path, recording.metadata


@pytest.fixture
def view(page, succeeds):
    """Makes a replay's page, and opens that as a file."""

    def run(path):
        succeeds("view", path, "--no-open")
        page.goto(path.with_suffix(".html").resolve().as_uri())
        expect(page.locator("#tick")).to_contain_text("tick 0 of")

    return run


def go_to(page, tick):
    page.locator("#scrub").fill(str(tick))
    expect_tick(page, tick)


def expect_tick(page, tick):
    expect(page.locator("#tick")).to_contain_text(f"tick {tick} of")


def colour_at(page, x, y, canvas="map"):
    script = """async ([id, x, y]) => {
      await new Promise(requestAnimationFrame);
      return [...byId(id).getContext("2d").getImageData(x, y, 1, 1).data];
    }"""
    return tuple(page.evaluate(script, [canvas, x, y])[:3])


def click_map(page, x, y):
    page.locator("#map").click(position={"x": x, "y": y})


def screen_place(page, row, col):
    script = """([row, col]) => [(col + .5 - view.col) * tileSize() + canvas.width / 2,
                                (row + .5 - view.row) * tileSize() + canvas.height / 2]"""
    return page.evaluate(script, [row, col])


def test_a_replay_plays_pauses_scrubs_zooms_and_shows_a_clicked_agent(page, succeeds):
    task = Task(f"</script>{MARKUP}", {}, Predicate("TickGE", {"num_tick": 200}))
    players = {name: Yardstick("forager", 0) for name in (MARKUP, "plain")}
    recording = ReplayRecorder(
        players, rules(tasks=[task], num_agents=16, num_npcs=30, max_episode_length=60), "native", 1
    )
    write_replay(path := Path("a game.replay.lzma"), recording.tiles, recording.packets())
    write_metadata(metadata_path(path), recording.metadata)
    succeeds("view", path)
    requests = []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto(Path("a game.replay.html").resolve().as_uri())
    expect(page.locator("#tick")).to_have_text("tick 0 of 60")
    expect(page.locator("#policies li")).to_have_text([f"{MARKUP}8", "plain8"])

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#tick")).not_to_have_text("tick 0 of 60")
    page.evaluate("clock.playing && byId('play').click()")
    page.locator("#scrub").fill("50")
    expect(page.locator("#tick")).to_have_text("tick 50 of 60")
    agent, player = max(
        json.loads(list(read_replay(path))[51])["player"].items(), key=lambda p: len(p[1]["inventory"]["items"])
    )
    x, y = screen_place(page, player["base"]["r"], player["base"]["c"])
    policy = sorted(players).index(recording.metadata.agents[int(agent)].policy)
    assert colour_at(page, x, y) == rgb(POLICY_COLOURS[policy])

    click_map(page, x, y)
    expect(page.locator("#task")).to_have_text(f"</script>{MARKUP}")
    expect(page.locator("#progress")).to_have_text("25%")
    expect(page.locator("#health")).to_have_text(str(player["resource"]["health"]["val"]))
    expect(page.locator("#inventory li")).to_have_text(
        [re.compile(item["item"]) for item in player["inventory"]["items"]]
    )
    size = page.evaluate("tileSize()")
    page.get_by_role("button", name="Zoom in").click()
    assert page.evaluate("tileSize()") == 2 * size
    assert set(requests) <= {"file", "blob", "data"}


def test_a_death_has_a_cause_a_killer_and_marks_that_lead_to_its_tick(page, view):
    frail = {"PLAYER_BASE_HEALTH": 30, "COMBAT_SPAWN_IMMUNITY": 0, "MAP_CENTER": 32, "PROFESSION_SYSTEM_ENABLED": False}
    frail |= {"RESOURCE_BASE": 20, "RESOURCE_STARVATION_RATE": 30}
    path, metadata = record("deaths", ("random", "tactician"), num_agents=32, rules=frail)
    view(path)
    expect(page.locator("#deaths li")).to_have_count(len(metadata.deaths))
    killed = next(death for death in metadata.deaths if death.cause == DeathCause.AGENT)
    page.locator("#deaths button").nth(metadata.deaths.index(killed)).click()
    expect_tick(page, killed.tick)
    killer = f"agent {killed.killer} ({metadata.agents[killed.killer].policy})"
    expect(page.locator("#state")).to_contain_text(f"Tick {killed.tick}: killed by {killer}.")

    last = metadata.deaths[-1]
    x = page.evaluate(f"Math.round(placeOnTimeline({last.tick}) / COLUMN) * COLUMN")
    together = [death for death in metadata.deaths if death.tick == last.tick]
    assert colour_at(page, x, 23, "timeline") == rgb(CAUSE_COLOURS[min(death.cause for death in together)])
    page.locator("#timeline").click(position={"x": x, "y": 20})
    expect_tick(page, last.tick)

    _, *packets = read_replay(path)

    def place_if_alone(death):
        packet = json.loads(packets[death.tick])
        places = {who: (e["base"]["r"], e["base"]["c"]) for who, e in (packet["player"] | packet["npc"]).items()}
        own = places.pop(str(death.agent))
        return own if own not in places.values() else None

    starved = next(
        d for d in metadata.deaths if d.cause in (DeathCause.HUNGER, DeathCause.HUNGER_AND_THIRST) and place_if_alone(d)
    )
    page.locator("#choose").select_option("0")
    go_to(page, starved.tick)
    x, y = screen_place(page, *place_if_alone(starved))
    assert colour_at(page, x, y) == rgb(CAUSE_COLOURS[starved.cause])
    go_to(page, metadata.tick)
    click_map(page, x, y)
    expect_tick(page, starved.tick)
    expect(page.locator("#state")).to_contain_text("died of hunger")
    expect(page.locator("#food")).to_have_text("0")
    expect(page.locator("#health-bar")).to_have_attribute("max", "30")

    metadata_path(path).unlink()  # as with nmmo's own replays
    view(path)
    expect(page.locator("#causes li")).to_have_text([f"cause not recorded{len(metadata.deaths)}"])
    lines = page.locator("#deaths li")
    expect(lines.filter(has_text=re.compile(rf"^agent {killed.agent} "))).to_contain_text(killer)
    expect(lines.filter(has_text=re.compile(rf"^agent {starved.agent} "))).to_contain_text("nobody struck it")


def test_a_team_or_a_policy_is_followed_and_kings_and_winners_are_shown(page, view):
    path, metadata = record("kings", ("random", "tactician"), game="protect_the_king", team_size=4, num_agents=8)
    view(path)
    winning, (first_death, *_) = metadata.agents[metadata.winners[0]], metadata.deaths
    expect(page.locator("#outcome")).to_contain_text(f"Won by team {winning.team} (tactician), with a score of 1.00")
    expect(page.locator("#choose option").nth(5)).to_contain_text("king 5")
    go_to(page, first_death.tick - 1)
    places = page.evaluate("Object.fromEntries([...entitiesNow()].map(([id, {x, y}]) => [id, [y - .5, x - .5]]))")
    losers_place = screen_place(page, *places[str(first_death.agent)])
    bright = colour_at(page, *losers_place)

    page.locator("#teams button").nth(winning.team).click()
    expect(page.locator("#members li")).to_have_text([f"{agent}alive" for agent in metadata.winners])
    expect(page.locator("#deaths li")).to_have_count(sum(death.agent in metadata.winners for death in metadata.deaths))
    assert colour_at(page, *losers_place) != bright == rgb(POLICY_COLOURS[0])

    page.locator("#policies button", has_text="random").click()
    go_to(page, metadata.tick)
    lost = sorted((death.agent, death.tick) for death in metadata.deaths if death.agent not in metadata.winners)
    expect(page.locator("#members li")).to_have_text([f"{agent}died at {tick}" for agent, tick in lost])
    expect(page.locator("#deaths")).to_contain_text("died with its king")
    expect(page.locator("#teams li").nth(1 - winning.team)).to_have_text(f"team {1 - winning.team}: random0")


def test_the_fog_the_hill_revivals_recons_and_tokens_are_shown(page, view):
    path, metadata = record("hill", game="king_of_the_hill", rules={"DEATH_FOG_ONSET": 5, "DEATH_FOG_SPEED": 0.3})
    view(path)
    size = page.evaluate("tileSize()")
    assert size * 43 == pytest.approx(page.evaluate("Math.min(canvas.width, canvas.height)"))  # a map of 40
    corner, rim = screen_place(page, 60, 60), screen_place(page, 80, 80 - 1.2)
    clear = colour_at(page, *corner)
    assert colour_at(page, *rim) == (255, 255, 255)
    go_to(page, metadata.tick)
    holder = metadata.agents[metadata.winners[0]].team
    expect(page.locator("#hill")).to_contain_text(f"(team {holder}) seized the hill at tick")
    assert colour_at(page, *corner)[2] > clear[2] + 30  # it is purple
    assert page.evaluate("colourOf(game.scenes.at(-1).holder)") == POLICY_COLOURS[holder]

    path, metadata = record("race", ("random",), game="race_to_center", rules={"RESOURCE_DEPLETION_RATE": 30})
    view(path)
    page.locator("#deaths button").first.click()
    expect(page.locator("#state")).to_contain_text("; revived")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#state")).to_have_text("Frozen for 9 more ticks. Revivals so far: 1.")

    path, metadata = record("raid", game="radio_raid", num_agents=40, max_episode_length=8)
    view(path)
    recons = page.locator("#choose option", has_text="recon")
    expect(recons).to_have_count(32)
    go_to(page, metadata.tick)
    page.locator("#choose").select_option(agent := recons.first.get_attribute("value"))
    token = [token for _, sender, token in metadata.tokens if sender == int(agent)][-1]
    expect(page.locator("#state")).to_have_text(f"It cannot move or be hurt. Token {token}.")
    expect(page.locator("#food")).to_be_hidden()


def test_space_and_the_arrows_play_and_step_whichever_control_was_used_last(page, view):
    view(record("keys", max_episode_length=200, num_agents=4)[0])
    for control in ("#zoom-in", "#speed", "#scrub", "#choose", "#play"):
        go_to(page, 5)
        page.locator(control).focus()
        for key in ("ArrowRight", "Shift+ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        expect_tick(page, 15)
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            expect(page.locator("#play")).to_have_text(label)
        assert page.evaluate("[view.zoom, byId('speed').value, chosen.agent]") == [1, "10", 0]


def test_a_late_page_joins_the_present_keeps_a_paused_view_and_reconnects(page):
    setting, *ticks, ending = scenes_of_replay(record("long", max_episode_length=150, num_agents=8)[0])
    status, present = page.locator("#status"), page.locator("#present")

    def send(server, *scenes):
        for scene in scenes:
            server.send(scene)

    with LiveServer("127.0.0.1", 0) as server:
        send(server, setting, *ticks[:-10])
        page.goto(server.url)
        expect(status).to_have_text("Live")
        assert len(ticks) > 100
        assert page.evaluate("clock.time") == len(ticks) - 11
        page.get_by_role("button", name="Pause").click()
        send(server, *ticks[-10:])
        expect(status).to_have_text("10 ticks behind the game.")
        send(server, ending)
        expect(status).to_contain_text("This game is over")
        send(server, setting | {"title": "second"}, *ticks[:20])
        expect(status).to_contain_text("A new game has begun")
        expect_tick(page, len(ticks) - 11)
        present.click()
        expect(page.locator("#tick")).to_have_text("tick 19 of 19")
        expect(page.locator("#title")).to_have_text("second")
    expect(status).to_contain_text("stopped")
    with LiveServer("127.0.0.1", urlsplit(server.url).port) as server:
        send(server, setting | {"title": "third"}, *ticks[:30])
        expect(page.locator("#tick")).to_have_text("tick 29 of 29")
        expect(status).to_have_text("Live")
        expect(present).to_be_hidden()


def test_watch_streams_a_live_game_to_its_own_page_only(page):
    save_policy(make_policy(), Path(f"{MARKUP}.pt"))
    in_background = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)  # as a script's `&` starts it
    with start("watch", ".", "--yardstick", "forager", "--speed", 50, preexec_fn=in_background) as process:
        try:
            url = urlsplit(read_until(process, "Watch at").split()[2])
            assert url.hostname == "127.0.0.1"
            page.goto(url.geturl())
            expect(page.locator("#tick")).to_have_text(re.compile(r"tick [1-9]\d+ of"))
            expect(page.locator("#policies li").first).to_contain_text(MARKUP)
            page.locator("#choose").select_option("5")
            expect(page.locator("#task")).to_contain_text("(")

            for origin in ("http://example.org", f"http://127.0.0.1:{url.port + 1}", "null"):
                with pytest.raises(InvalidStatus, match="403"):
                    connect(f"ws://{url.netloc}/game", origin=origin, proxy=None)
            request = http.client.HTTPConnection(url.netloc)
            request.request("GET", "/", headers={"Host": f"example.org:{url.port}"})
            assert request.getresponse().status == 403
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    expect(page.locator("#status")).to_contain_text("stopped")


def test_the_report_shows_its_figures_and_names_as_text(page, succeeds):
    write_match({MARKUP: around(0.6), "b": around(0.3)})
    succeeds("report", ".")
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("td").first).to_have_text(MARKUP)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * 5
