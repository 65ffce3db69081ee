import functools
import http.client
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agent_zoo.policy_file import save_policy
from agent_zoo.yardsticks import Yardstick
from evaluation.recording import Recording
from evaluation.replay_files import metadata_path, read_replay, write_metadata, write_replay
from nmmo_sim.tasks import Predicate, Task
from tests.evaluation.test_uncertainty import around, write_match
from tests.helpers import make_policy, read_until, rules, start

pytestmark = pytest.mark.loopback
MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture
def page():
    if not (chromium := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, errors = browser.new_page(viewport={"width": 1100, "height": 750}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
        assert not errors
        assert not page.locator("img[src=x]").count()


def screen_place(page, row, col):
    script = """([row, col]) => [(col + .5 - view.col) * tileSize() + canvas.width / 2,
                                (row + .5 - view.row) * tileSize() + canvas.height / 2]"""
    return page.evaluate(script, [row, col])


def test_a_replay_plays_pauses_scrubs_zooms_and_shows_a_clicked_agent(page, succeeds):
    task = Task(f"</script>{MARKUP}", {}, Predicate("TickGE", {"num_tick": 200}))
    players = {name: Yardstick("forager", 0) for name in (MARKUP, "plain")}
    recording = Recording(players, rules(tasks=[task], num_agents=16, num_npcs=30, max_episode_length=60), "native", 1)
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
    agent, player = max(list(read_replay(path))[51]["player"].items(), key=lambda p: len(p[1]["inventory"]["items"]))
    x, y = screen_place(page, player["base"]["r"], player["base"]["c"])
    policy = sorted(players).index(recording.metadata.agents[int(agent)].policy)
    assert (
        page.evaluate("([x, y]) => [...pen.getImageData(x, y, 1, 1).data]", [x, y])[:3]
        == [[255, 210, 63], [255, 92, 138]][policy]
    )

    page.mouse.click(x, y)
    expect(page.locator("#task")).to_have_text(f"</script>{MARKUP} ()")
    expect(page.locator("#progress")).to_have_text("25%")
    expect(page.locator("#health")).to_have_text(str(player["resource"]["health"]["val"]))
    expect(page.locator("#inventory li")).to_have_text(
        [re.compile(item["item"]) for item in player["inventory"]["items"]]
    )
    size = page.evaluate("tileSize()")
    page.get_by_role("button", name="Zoom in").click()
    assert page.evaluate("tileSize()") == 2 * size
    assert set(requests) <= {"file", "blob", "data"}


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
