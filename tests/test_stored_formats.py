"""What users stored opens in every later release. The samples in stored/ are never regenerated."""

from pathlib import Path

import pytest
from helpers import rows_of, summary_of

from simharness import evaluate, open_run
from simharness.report.writing import write_report
from simharness.runs.exporting import export_submission
from simharness.runs.rescoring import rescore

STORED = Path(__file__).with_name("stored")


def test_a_run_of_format_1(tmp_path):
    stated, rescored = summary_of(STORED / "run-1"), rescore(STORED / "run-1")
    assert [rescored[name] for name in ("epdms", "epdms_pre_fix", "pdms")] == pytest.approx(
        [stated[name] for name in ("epdms", "epdms_pre_fix", "pdms")]
    )
    assert export_submission(STORED / "run-1", tmp_path / "submission.pkl", {})[0].startswith("Wrote 1 plan")


def test_saved_scenes_of_format_1(tmp_path):
    summary = evaluate(out=tmp_path, data=STORED / "scenes-1", policy="pdm-closed")
    assert (summary["scenes"], summary["complete"], summary["epdms"]) == (4, True, pytest.approx(0.765546, abs=1e-6))


def test_a_saved_scene_of_format_1(tmp_path):
    evaluate(out=tmp_path, data=STORED / "scene-1.scene", policy="constant-velocity")
    stored = open_run(STORED / "scene-1.scene")
    assert rows_of(tmp_path)["red-light"]["epdms"] == stored.row("red-light")["epdms"] == 0
    assert [item.metric for item in stored.replay("red-light").scores.infractions()] == ["tlc"]


def test_a_run_of_format_1_gets_a_report(tmp_path):
    assert "1 replay" in write_report(STORED / "run-1", tmp_path / "report.html", worst=1)
