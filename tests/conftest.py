import os
import shutil
import sys
import venv
from pathlib import Path

import hypothesis
import numpy
import pytest
from navsim_files import write_data_set
from numba.core.dispatcher import Dispatcher
from small_devkit import write_small_devkit

import simharness

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def no_navsim_variables(monkeypatch):
    for name in "OPENSCENE_DATA_ROOT", "NUPLAN_MAPS_ROOT", "NAVSIM_DEVKIT_ROOT":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def each_kernel_is_compiled_for_one_set_of_types():
    """Another set, such as a writable array for a read-only one, costs users another compilation."""
    yield
    modules = [module for name, module in sys.modules.items() if name.startswith("simharness")]
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    assert {kernel.__name__: kernel.signatures for kernel in kernels if len(kernel.signatures) > 1} == {}


@pytest.fixture(scope="session")
def shared():
    """The reference data, which is not part of the project."""
    if not (SHARED / "navsim").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the reference data is not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def demo():
    return simharness.open_scenes()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Generated scenes in NAVSIM's layout. Tests that change them take `own_data`."""
    return write_data_set(tmp_path_factory.mktemp("data"))


@pytest.fixture
def own_data(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter that has NumPy and nothing else."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    for path in Path(numpy.__file__).parents[1].glob("numpy*"):
        (next(folder.glob("lib/*/site-packages")) / path.name).symlink_to(path)
    return folder / "bin/python"


@pytest.fixture
def small_devkit(tmp_path, monkeypatch):
    """Importable in the processes that a test starts."""
    monkeypatch.setenv("PYTHONPATH", str(write_small_devkit(tmp_path / "devkit")))
