"""Runs the manual's commands and snippets, page by page, on generated data under the real splits' names."""

import re
import shlex
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import typer
from clip_files import waymo_scenario, write_argoverse, write_shard
from helpers import needs, straight

import simharness
from simharness.cli import app
from simharness.continuation.exporting import export_rollouts
from simharness.runs.exporting import export_submission

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OWN_CODE = """
import numpy as np
from simharness.agents.model import constant_velocity as model

def plan(obs):
    return np.outer(np.arange(1, 9), [obs["ego"][-1, 3] / 2, 0, 0])

plan.sensors = {"front": False}
"""


@pytest.fixture(scope="module")
def workplace(data, tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("docs")
    splits = shutil.copytree(data, folder / "DATA") / "splits"
    for real, generated in ("navtest", "few"), ("navtrain", "few"), ("navhard_two_stage", "staged"):
        shutil.copy(splits / f"{generated}.yaml", splits / f"{real}.yaml")
    for name in "my_planner.py", "my_model.py":
        (folder / name).write_text(OWN_CODE)
    np.save(folder / "vocabulary.npy", [straight(4), straight(8)])
    write_argoverse(folder / "av2/val", "one")
    (folder / "R20P_A2_scenario_ids.txt").write_text("one\n")
    write_shard(folder / "womd/scenario/validation/validation.tfrecord-00000-of-00150", [waymo_scenario("one")])
    simharness.evaluate(data=folder / "DATA", split="navhard", policy="constant-velocity", out=folder / ".a")
    export_submission(folder / ".a", folder / "submission.pkl", {})
    shutil.copy(folder / ".a/navsim.csv", folder / "devkit.csv")
    simharness.evaluate_continuations(data=folder / "womd", model="constant-velocity", out=folder / ".b")
    export_rollouts(folder / ".b", folder / "submission.tar.gz", {})
    return folder


def run_command(line):
    words = shlex.split(line.replace("POLICY", "my_planner.py:plan").replace("TOKEN", "curve"), comments=True)
    if words[:1] != ["simharness"]:
        return
    command = typer.main.get_command(app)
    if "--policy-python" in words:  # needs the devkit and a checkpoint, so it is only parsed
        command.commands[words[1]].make_context(words[1], words[2:])
    else:
        assert not command.main(words[1:], standalone_mode=False), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_works_as_written(page, workplace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workplace, tmp_path / "work"))
    monkeypatch.setenv("OPENSCENE_DATA_ROOT", "DATA")
    scene, text = simharness.open_scenes()["curve"], page.read_text()
    given = {"simharness": simharness, "gymnasium": gymnasium, "np": np, "scene": scene, "token": "curve"}
    given |= {"data": "DATA", "plan": straight(9), "plans": [straight(9)], "__name__": "snippet"}
    for language, block in re.findall(r"(?ms)^```(bash|python)\n(.*?)^```", text):
        if language == "bash":
            for line in block.replace("\\\n", " ").splitlines():
                run_command(line)
            continue
        if "import torch" in block:
            needs("torch")
        exec(compile(block, page.name, "exec"), given)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
