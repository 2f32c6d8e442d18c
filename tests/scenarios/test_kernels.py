import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = """
from simharness.scenarios.paths import make_path
import numpy as np
print(make_path(np.array([0.0, 3.0]), np.array([0.0, 4.0]))["arc"][-1])
"""


def run(folder, cache):
    environment = os.environ | {"SIMHARNESS_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", PROJECT], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return float(result.stdout), "Compiling" in result.stderr


def test_the_cache_is_used_until_it_is_damaged_or_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "simharness"
    shutil.copytree(Path(__file__).parents[2] / "scenarios", package / "scenarios")
    (package / "__init__.py").touch()
    assert run(tmp_path, tmp_path / "cache") == (5.0, True)
    assert run(tmp_path, tmp_path / "cache") == (5.0, False)
    for stored in (tmp_path / "cache").rglob("*.nb?"):
        stored.write_bytes(stored.read_bytes()[:40])
    assert [run(tmp_path, tmp_path / "cache") for _ in range(2)] == [(5.0, True), (5.0, False)]
    callee = package / "scenarios/geometry.py"
    callee.write_text(callee.read_text().replace("math.sqrt(x * x + y * y)", "abs(x) + abs(y)"))
    assert run(tmp_path, tmp_path / "cache") == (7.0, True)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path, tmp_path / "file/cache") == (5.0, True)
