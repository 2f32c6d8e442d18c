import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["scenarios", "metrics", "agents"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_above_it(layer):
    imports = r"^\s*(?:from|import) simharness\b\.?(\w*)"
    used = {name for path in (ROOT / layer).rglob("*.py") for name in re.findall(imports, path.read_text(), re.M)}
    assert used == set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_package_is_installed():
    listed = set(re.findall(r'^    "(simharness[\w.]*)",$', (ROOT / "pyproject.toml").read_text(), re.M))
    folders = [path.parent for top in [*LAYERS, "simharness"] for path in (ROOT / top).rglob("__init__.py")]
    names = {".".join(("simharness", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert listed == {name.replace("simharness.simharness", "simharness") for name in names}
