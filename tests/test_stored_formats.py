"""What users stored opens in every later release. The samples in stored/ are never regenerated."""

from pathlib import Path

import pytest
from helpers import summary_of

from simharness import evaluate
from simharness.runs.exporting import export_submission
from simharness.runs.rescoring import rescore

STORED = Path(__file__).with_name("stored")


def test_a_run_of_format_1(tmp_path):
    stated, rescored = summary_of(STORED / "run-1"), rescore(STORED / "run-1")
    assert [rescored[name] for name in ("epdms", "epdms_pre_fix", "pdms")] == pytest.approx(
        [stated[name] for name in ("epdms", "epdms_pre_fix", "pdms")]
    )
    assert export_submission(STORED / "run-1", tmp_path / "submission.pkl", {}) == 1


def test_saved_scenes_of_format_1(tmp_path):
    summary = evaluate(out=tmp_path, data=STORED / "scenes-1", policy="pdm-closed")
    assert (summary["scenes"], summary["complete"], summary["epdms"]) == (4, True, pytest.approx(0.765546, abs=1e-6))
