"""The viewer in a browser, with live games from a server on this machine."""

import http.client
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agent_zoo.core.policies.policy_file import save_policy
from analysis.viewer.live import LiveServer
from analysis.viewer.scenes import scenes_of_replay
from tests.analysis.browser import MARKUP, NEEDS_BROWSER
from tests.analysis.viewer.support import expect_tick, record
from tests.helpers import make_policy, read_until, start

pytestmark = NEEDS_BROWSER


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


def test_a_new_game_keeps_the_users_choices_and_the_last_result_and_adds_to_the_tally(page):
    path, metadata = record("kings", ("random", "tactician"), game="protect_the_king", team_size=4, num_agents=8)
    scenes = list(scenes_of_replay(path))
    choices = "[camera, chosen]"

    with LiveServer("127.0.0.1", 0) as server:
        send_all(server, *scenes[:-1])
        page.goto(server.url)
        expect_tick(page, metadata.tick)
        expect(page.locator("#outcome")).to_be_hidden()
        page.locator("#colouring").select_option("policy")
        page.locator("#standings button").first.click()
        page.locator("#zoom-in").click()
        page.evaluate("dragMap(40, 0)")
        chosen_before = page.evaluate(choices)

        send_all(server, scenes[-1], *scenes, scenes[0] | {"title": "third"}, *scenes[1:4])
        expect(page.locator("#title")).to_have_text("third")
        assert page.evaluate(choices) == chosen_before
        expect(page.locator("#colouring")).to_have_value("policy")

        for _ in ("on the page that saw those games", "on one that did not"):
            expect(page.locator("#outcome")).to_have_text(f"Last game: tactician wins. {metadata.reason}")
            expect(page.locator("#totals p")).to_have_text("Wins in 2 games of protect_the_king")
            expect(page.locator("#totals li")).to_have_text(["tactician2", "random0"])
            expect(page.locator("#latest li")).to_have_count(2)
            page.reload()


def test_once_the_command_has_stopped_play_starts_from_the_first_tick(page):
    path, _ = record("cut", num_agents=4)
    setting, *ticks, _ = scenes_of_replay(path)
    with LiveServer("127.0.0.1", 0) as server:
        send_all(server, setting, *ticks[:30])
        page.goto(server.url)
        expect_tick(page, 29)
    expect(page.locator("#play")).to_have_text("Play")

    assert page.evaluate("byId('play').click(), [clock.time, clock.isPlaying]") == [0, True]
    expect(page.locator("#play")).to_have_text("Play")  # It has played to the end again.
    expect_tick(page, 29)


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
            expect(page.locator("#task")).to_have_text(re.compile(r"^Task: [A-Z][a-z]+ [^_(]+$"))
            assert_other_sites_are_refused(url)

            process.send_signal(signal.SIGSTOP)
            expect(page.locator("#status")).to_contain_text("Nothing is arriving")
            expect(page.locator("#play")).to_have_text("Play")
            process.send_signal(signal.SIGCONT)
            expect(page.locator("#status")).to_have_text("Live")
            expect(page.locator("#play")).to_have_text("Pause")

            process.send_signal(signal.SIGINT)
            output, _ = process.communicate(timeout=60)
            assert "Traceback" not in output
        finally:
            process.kill()
    assert process.returncode == 0
    expect(page.locator("#status")).to_contain_text("stopped")
