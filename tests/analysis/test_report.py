"""The HTML report, as a file. test_report_in_browser.py checks how it is shown."""

import base64
import re
import shutil
import warnings
from pathlib import Path

import pytest

from analysis.figures.learning_curves import group_into_lines
from analysis.results.runs import read_run
from nmmo_sim.colours import COLOURS
from tests.helpers import HELDOUT, train
from tests.support.results import around, write_match, write_run
from tests.support.wins import write_wins

AWKWARD_NAME = "_<script>alert(1)</script> $\\frac{ & é"


def test_a_report_of_results_is_one_page_in_which_names_stay_text(succeeds):
    folder = Path("my [results]")
    folder.mkdir()
    for seed in (1, 2):
        write_match({AWKWARD_NAME: around(0.6), "b": around(0.3)}, seed, folder=folder, tasks=HELDOUT.tasks[:4])
    succeeds("report", folder, "--figures", "pdf")

    page = (folder / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    url_schemes = set(re.findall(r'(?:src|href)="(\w+):', page))
    assert url_schemes == {"data"}
    terms = set(re.findall("<dt>(.*?)</dt>", page))
    assert terms >= {"IQM", "rating", "on unseen tasks", "ahead in", "confidence"}
    assert "it is unknown, not 0" in page

    figures = sorted((folder / "report_figures").iterdir())
    names = ["pvp_categories", "pvp_causes_of_death", "pvp_leaderboard", "pvp_survival", "pvp_tasks"]
    assert [path.stem for path in figures] == names
    assert all(path.read_bytes().startswith(b"%PDF") for path in figures)


def test_a_report_shows_unlike_results_apart_and_says_once_what_it_cannot_check(succeeds):
    for seed, policies in ((1, ["a", "b"]), (2, ["a", "c"])):
        write_match(dict.fromkeys(policies, around(0.5)), seed, episodes=1, tasks=HELDOUT.tasks[:2])
        Path(f"eval_pvp_{seed}.parquet").unlink()
    succeeds("report", ".")

    page = Path("report.html").read_text()
    assert re.findall("<small>(.*?)</small></h2>", page) == ["pvp (1)", "pvp (2)"]
    assert page.count("cannot be checked") == 1
    assert page.count("another pool") == 1


def test_a_report_of_runs_compares_their_groups_and_has_their_learning_curves(succeeds):
    for seed in (1, 2):
        write_run(f"runs/a{seed}", seed, progress=0.5, tasks=HELDOUT.tasks[:2])
    succeeds("report", "runs")
    headings = re.findall("<h2.*?>(.*?) ?<", Path("runs/report.html").read_text())
    assert headings == ["Groups of seeds: PvE", "Learning curves", "Histories"]


def svg_of(page, name):
    [encoded] = re.findall(f'alt="{name}" src="data:image/svg.xml;base64,(.*?)"', page)
    return base64.b64decode(encoded).decode()


def test_a_variant_has_one_colour_in_every_table_and_figure(succeeds):
    """The ranks, the folders and the names are in three different orders."""
    for folder, gamma, progress in (("a", 0.99, 0.5), ("b", 0.9, 0.2), ("c", 0.95, 0.7)):
        write_run(f"runs/{folder}", 1, progress, gamma=gamma, tasks=HELDOUT.tasks[:1])
    succeeds("report", "runs")
    page = Path("runs/report.html").read_text()

    expected = {(gamma, colour.on_paper) for gamma, colour in zip(("0.9", "0.95", "0.99"), COLOURS, strict=False)}
    swatches = re.findall(r'background: (#\w+)"></i>swift, gamma ([\d.]+)', page)
    assert {(gamma, shade) for shade, gamma in swatches} == expected
    for name in ("groups pve profiles", "groups pve score by steps", "groups pve score by time", "learning curves"):
        # In a legend's SVG, each line is followed by its label, as a comment.
        _, legend = svg_of(page, name).split('id="legend_1"')
        entries = re.findall(r"stroke: (#\w+).*?<!-- (?:swift, gamma )?(.*?) -->", legend, re.DOTALL)
        gamma_of_run = {"a": "0.99", "b": "0.9", "c": "0.95"}
        assert {(gamma_of_run.get(label, label), shade) for shade, label in entries} == expected, name


def test_an_earlier_reports_figures_are_renewed_or_removed_and_the_users_own_stay(succeeds):
    write_wins([[0], [1]], ["a", "b"], [0, 1])
    succeeds("report", ".", "--figures", "svg", "--figures", "png")
    folder = Path("report_figures")
    shutil.copy(folder / "pvp_battle_win_rates.svg", folder / "pvp_battle_win_rates.svg.kept.svg")
    assert "from an earlier report" in succeeds("report", ".")

    Path("eval_pvp-battle_1.json").unlink()
    Path("eval_pvp-battle_1.parquet").unlink()
    write_wins([[0], [1]], ["a"], [0], mode="pve", num_teams=2)
    assert "left as they were: pvp_battle_win_rates.svg.kept.svg" in succeeds("report", ".", "--figures", "svg")

    write_wins([[0], [1]], ["renamed"], [0], mode="pve", num_teams=2)
    succeeds("report", ".", "--figures", "pdf")
    assert "renamed" in (folder / "pve_battle_win_rates.svg").read_text()
    renewed = {f"pve_battle_{name}.{suffix}" for name in ("win_rates", "causes_of_death") for suffix in ("svg", "pdf")}
    assert {path.name for path in folder.iterdir()} == {*renewed, "pvp_battle_win_rates.svg.kept.svg"}


def test_a_name_with_no_font_gets_one_message_and_is_left_to_the_browser(succeeds):
    name = "\N{LINEAR B SYLLABLE B008 A}模型"  # Even a machine with Chinese fonts has none for the first.
    write_wins([[0], [1]], [name, "b"], [0, 1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        output = succeeds("report", ".", "--figures", "png")
    assert not [warning for warning in caught if "Glyph" in str(warning.message)]
    assert output.count("that their fonts lack") == 1
    assert f">{name}</text>" in svg_of(Path("report.html").read_text(), "pvp-battle win rates")


def test_a_page_is_not_written_under_the_name_of_a_pdf_or_a_folder(refuses):
    write_wins([[0]], ["a", "b"], [0, 1])
    assert "should end in .html" in refuses("report", ".", "-o", "r.pdf")
    assert "is a folder" in refuses("report", ".", "-o", ".")


def test_a_folder_with_neither_results_nor_runs_is_refused(refuses):
    Path("empty").mkdir()
    assert "neither result files" in refuses("report", "empty")


@pytest.mark.slow
def test_trained_runs_that_differ_only_in_their_seed_share_a_curve(succeeds):
    """The runs are real, so that a setting which is recorded differently for each seed would split the group."""
    for name, seed, learning_rate in (("a1", 1, 1e-3), ("a2", 2, 1e-3), ("b", 1, 1e-2)):
        succeeds(*train(name, "--train.seed", seed, "--train.learning-rate", learning_rate))
    lines = group_into_lines([read_run(path) for path in sorted(Path("runs").iterdir())])
    assert {name: len(runs) for name, runs in lines.items()} == {"hybrid, learning_rate 0.001 (2 runs)": 2, "b": 1}

    succeeds("report", "runs", "-o", "curves.html", "--figures", "png")
    assert Path("curves_figures/learning_curves.png").read_bytes().startswith(b"\x89PNG")
