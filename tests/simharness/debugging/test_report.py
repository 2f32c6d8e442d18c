import json
import os
import re
import shutil

import numpy as np
import pytest
from browser import chromium, find_chromium
from helpers import needs, rows_of, summary_of
from navsim_files import dump, frames_of

import simharness
from simharness.debugging.run import open_run
from simharness.report.run_page import run_page
from simharness.runs.progress import no_progress
from simharness.scenarios.errors import RunError, SettingError, UnknownSceneError
from simharness.scenarios.geometry import to_local
from simharness.scenarios.vehicle import ego_poses

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;'\"{{ 7 }}"
ANSWERS_ONCE = f"""
plans = [[[7.0 * k, 0, 0] for k in range(1, 9)]]
def plan(obs):
    assert plans, {MARKUP!r}
    return plans.pop()
"""


@pytest.fixture(scope="module")
def browser():
    needs("playwright")
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs anything, raises, opens a dialogue or asks for anything more."""
    context, complaints = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True), []
    context.set_default_timeout(20_000)

    def opened(path, fragment=""):
        page = context.new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    context.close()
    assert not complaints


@pytest.fixture(scope="module")
def report(runs, command, tmp_path_factory):
    """Written elsewhere than in its run."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    command("report", runs / "closed-loop", "--worst", 2, "--scene", "blocked-lane", "--scene", "curve", "--out", path)
    return path


def listed(page):
    return [text.lstrip("▶\n") for text in page.locator(".rows .row > :first-child").all_inner_texts()]


def drawn(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("#scene canvas").evaluate("canvas => canvas.toDataURL()")


def test_the_table_sorts_and_filters(visit, report, runs):
    page, rows = visit(report), rows_of(runs / "closed-loop")
    assert page.inner_text(".headline b") == f"{100 * summary_of(runs / 'closed-loop')['epdms']:.2f}"
    assert [round(rows[token]["epdms"], 4) for token in listed(page)] == sorted(
        round(r["epdms"], 4) for r in rows.values()
    )
    page.click(".head >> text=Scene")
    assert listed(page) == sorted(rows)
    page.select_option("[name=lost]", "tlc")
    assert listed(page) == sorted(token for token, row in rows.items() if row["tlc"] < 1) != []
    page.click("text=Clear")
    page.fill("[name=find]", "CUT-in+")
    assert listed(page) == ["cut-in+1", "cut-in+2"]
    page.click(".bar:has-text('Left the road')")
    page.wait_for_selector("[name=cause] option:checked:text('Left the road')", state="attached")
    assert "curve" in listed(page) and all(rows[token]["dac"] == 0 for token in listed(page))
    assert listed(visit(report, "#" + page.url.partition("#")[2])) == sorted(listed(page), key=list(rows).index)


def test_the_player(visit, report, runs):
    page, row = visit(report), rows_of(runs / "closed-loop")["blocked-lane"]
    crash = next(item for item in row["infractions"] if item["metric"] == "nc")
    page.click(".row[href='#scene=blocked-lane']")
    assert crash["message"] in page.inner_text(".findings")
    first_frame = page.get_attribute("#camera", "src")
    page.locator("#time").fill("20")
    assert page.inner_text("#clock") == "2.0 s" and page.get_attribute("#camera", "src") != first_frame
    assert page.locator("#camera").evaluate("image => image.decode().then(() => image.naturalWidth)") == 1024
    page.click(".flags >> text=NC")
    assert page.inner_text("#clock") == f"{crash['time']} s"
    for key, time in ("Home", 0), ("ArrowRight", 0.1), ("Shift+ArrowRight", 1.1), ("End", 5), ("Shift+I", None):
        page.keyboard.press(key)
        earlier = max(item["time"] for item in row["infractions"] if item["time"] < 5)
        assert page.inner_text("#clock") == f"{earlier if time is None else time:.1f} s"
    page.mouse.move(300, 400)
    for act in (
        lambda: page.keyboard.press("ArrowLeft"),
        lambda: page.mouse.wheel(0, -300),
        lambda: [page.mouse.down(), page.mouse.move(340, 430), page.mouse.up()],
        lambda: page.click(".legend >> text=Route"),
        lambda: page.click(".choices >> text=Passing alternative"),
        lambda: page.click("#theme"),
    ):
        before = drawn(page)
        act()
        page.wait_for_function("before => document.querySelector('#scene canvas').toDataURL() !== before", arg=before)
    assert page.locator(".plot").count() == 7 and page.locator(".plot .limit").count() == 12
    page.keyboard.press("Home")
    page.keyboard.press("Space")
    page.wait_for_function("Number(document.getElementById('time').value) > 1")
    page.keyboard.press("Escape")
    page.wait_for_selector("#scenes")


def test_a_link_leads_to_a_moment_and_a_scene_without_a_replay_is_still_explained(visit, report):
    assert visit(report, "#scene=curve&t=1.5").inner_text("#clock") == "1.5 s"
    text = visit(report, "#scene=red-light%2B2").inner_text(".findings")
    assert "while it is red" in text and "--scene red-light+2" in text
    assert "no scene gone" in visit(report, "#scene=gone").inner_text("#scene .problem")


def test_a_moved_report_needs_neither_run_nor_data(visit, own_run, own_data, tmp_path, command):
    """tuplan_garage#51."""
    command("report", own_run, "--worst", 0, "--scene", "curve")
    moved = (own_run / "report.html").rename(tmp_path / "sent.html")
    shutil.rmtree(own_data)
    assert "1 of 1 replays are left out" in command("report", own_run, "--worst", 1)
    assert "--data" in visit(own_run / "report.html").inner_text(".problem")
    shutil.rmtree(own_run)
    assert len(drawn(visit(moved, "#scene=curve"))) > 10_000


def test_the_centerline_route_and_reference_are_those_that_were_scored(runs):
    """navsim#164."""
    run = open_run(runs / "one-stage")
    (content,), course = run_page(run, 0, ["left-turn"], no_progress).replays.values(), run.replay("left-turn").course
    line, origin = course.route.centerline, course.scene.pose
    scored = to_local(np.column_stack([line["x"], line["y"], line["heading"]]), origin)[:, :2]
    shown = np.reshape(content["map"]["centerline"][0], (-1, 2)) / 100
    assert shown[:, 1].max() > 20 and np.linalg.norm(shown[:, None] - scored, axis=2).min(axis=1).max() < 0.26
    (reference,) = (drive["poses"] for drive in content["drives"] if drive["role"] == "reference")
    expected = to_local(ego_poses(course.reference)[0], origin)
    np.testing.assert_allclose(np.reshape(reference, (-1, 3))[:, :2] / 100, expected[:, :2], atol=0.006)
    assert len(content["map"]["route"]) == len(course.route.lanes) == 3


@pytest.mark.parametrize("protocol", ["one-stage", "two-stage"])
def test_the_lost_points_add_up_to_what_the_run_lacks(runs, protocol):
    bars = run_page(open_run(runs / protocol), 0, [], no_progress).panels[0]["bars"]
    assert sum(bar["size"] for bar in bars) == pytest.approx(1 - summary_of(runs / protocol)["epdms"])


def test_markup_stays_text(visit, own_data, demo, tmp_path, command):
    frames = frames_of(demo["cut-in"].log)[:13]
    frames[3]["token"], frames[4]["token"] = MARKUP, f"raises {MARKUP}"
    for frame in frames:
        frame["anns"]["track_tokens"] = [f"{MARKUP} {name}" for name in frame["anns"]["track_tokens"]]
    shutil.rmtree(own_data / "navhard_two_stage")
    for log in own_data.glob("navsim_logs/test/*"):
        log.unlink()
    dump(own_data / "navsim_logs/test/cut-in.pkl", frames)
    policy, run = tmp_path / "<b onclick=x>.py", tmp_path / "<i>run"
    policy.write_text(ANSWERS_ONCE)
    simharness.evaluate(out=run, data=own_data, policy=f"{policy}:plan", cameras="none")
    command("report", run)
    page = visit(run / "report.html")
    assert (page.inner_text("h1"), page.inner_text("#labels li")) == ("<i>run", "<b onclick=x>.py:plan")
    assert listed(page) == [MARKUP, f"raises {MARKUP}"]
    page.click(".rows .row")
    assert page.inner_text(".scene-heading h2") == MARKUP and f"Hit vehicle {MARKUP}" in page.inner_text(".findings")
    page.keyboard.press("j")
    assert f"AssertionError: {MARKUP}" in page.inner_text(".findings pre")
    assert page.locator("img[src=x], [onclick]").count() == 0


def test_a_two_stage_run_shows_each_groups_starts(visit, runs, tmp_path, command):
    command("report", runs / "two-stage", "--worst", 1, "--out", tmp_path / "page.html")
    page, rows = visit(tmp_path / "page.html"), rows_of(runs / "two-stage")
    assert (page.locator(".group").count(), page.locator(".group circle").count()) == (2, 4)
    page.click(".group > a >> text=curve+1")
    for token in "second-0-12", "second-1-12":
        text = page.inner_text(f".start:has-text('{token}')")
        assert f"weight {rows[token]['weight']:.3f}" in text and f"{100 * rows[token]['epdms']:.1f}" in text


def test_a_comparison_overlays_both_drives(visit, runs, tmp_path, command):
    command(
        "compare", runs / "one-stage", runs / "human", "--worst", 0, "--scene", "curve", "--out", tmp_path / "c.html"
    )
    page = visit(tmp_path / "c.html", "#outcome=Fixed")
    assert "the second is better" in page.inner_text(".answer")
    page.click(".row[href='#scene=curve']")
    both = drawn(page)
    assert page.locator(".choices button").all_inner_texts() == ["human", "one-stage"]
    page.click(".legend >> text=one-stage")
    assert drawn(page) != both
    page.click(".infraction:has-text('Drivable area')")
    assert page.inner_text(".choices [aria-pressed=true]") == "one-stage" and page.inner_text("#clock") != "0.0 s"


def test_continuations_show_the_fan_and_the_histograms(visit, tmp_path, command):
    for model in "constant-velocity", "lane-follow":
        command("continue", "--model", model, "--samples", 4, "--workers", 1, "--out", tmp_path / model)
    run, row = tmp_path / "lane-follow", rows_of(tmp_path / "lane-follow")["cut-in"]
    command("report", run)
    page = visit(run / "report.html", "#scene=cut-in")
    logged = drawn(page)
    stored = [f"{100 * value:.1f}" for name, value in row.items() if name.endswith("_likelihood")]
    assert [float(text) for text in page.locator(".histograms b").all_inner_texts()] == pytest.approx(
        list(map(float, stored)), abs=0.11
    )
    page.locator("#time").fill("30")
    page.locator("#sample").fill("2")
    page.click(".agent:has-text('ego')")
    assert drawn(page) != logged and page.locator(".histograms b").all_inner_texts() != stored

    account = json.loads(
        command("compare", tmp_path / "constant-velocity", run, "--json", "--out", tmp_path / "c.html")
    )
    summaries = [summary_of(tmp_path / model) for model in ("constant-velocity", "lane-follow")]
    assert account["totals"] == pytest.approx([summary["realism"] for summary in summaries])
    assert account["sub_scores"]["min_ade"] == pytest.approx([summary["min_ade"] for summary in summaries])
    page = visit(tmp_path / "c.html", "#replay=yes")
    page.click(".rows .row")
    assert re.fullmatch(r"[\d.]+ → [\d.]+", page.inner_text(".histograms b"))
    command("continue", "--model", "lane-follow", "--samples", 2, "--limit", 1, "--out", tmp_path / "fewer")
    with pytest.raises(SettingError, match="samples"):
        command("compare", run, tmp_path / "fewer")
    with pytest.raises(RunError, match="simharness report"):
        command("explain", run, "cut-in")


def test_a_stress_test_draws_where_it_fails(visit, tmp_path, command):
    command("stress", "pedestrian", "--policy", "constant-velocity", "--vary", "leader", "--out", tmp_path)
    page, variants = visit(tmp_path / "stress.html"), json.loads((tmp_path / "stress.json").read_text())["variants"]
    assert page.locator("a.square.bad").count() == sum(variant["outcome"] == "failed" for variant in variants) > 0
    page.click("a.square.bad")
    assert "added-vehicle" in page.inner_text(".findings")


def test_only_a_page_of_simharness_is_replaced(runs, tmp_path, command):
    (tmp_path / "notes.html").write_text("<p>mine")
    with pytest.raises(RunError, match="not a page that simharness wrote"):
        command("report", runs / "human", "--out", tmp_path / "notes.html")
    assert (tmp_path / "notes.html").read_text() == "<p>mine"
    with pytest.raises(UnknownSceneError):
        command("report", runs / "human", "--scene", "gone", "--out", tmp_path / "new.html")


def test_a_report_is_not_replaced_by_one_that_lacks_its_replays(own_run, own_data, tmp_path, command):
    command("report", own_run, "--worst", 2)
    before, moved = (own_run / "report.html").read_bytes(), own_data.rename(tmp_path / "moved")
    with pytest.raises(RunError, match=r"is kept, as it has more replays.*--data"):
        command("report", own_run, "--worst", 2)
    assert (own_run / "report.html").read_bytes() == before
    assert "with 1 replay" in command("report", own_run, "--worst", 1, "--data", moved)
