"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simharness.scenarios.errors import SettingError

POLICY_HELP = "A built-in name, an entry point, file.py:name, package.module:name or an agent's YAML file."
Data = Annotated[
    Path | None,
    typer.Option(help="NAVSIM, Argoverse 2 or Waymo data. Default: OPENSCENE_DATA_ROOT with --split, else the demo."),
]
Maps = Annotated[Path | None, typer.Option(help="nuPlan's maps. Default: DATA/maps, or NUPLAN_MAPS_ROOT.")]
MovedData = Annotated[Path | None, typer.Option(help="The run's data set, if it has moved.")]
MovedMaps = Annotated[Path | None, typer.Option(help="The run's maps, if they have moved.")]
SplitName = Annotated[
    str | None, typer.Option(help="navtest, navhard, warmup, navmini, a devkit name, a YAML file or a list of ids.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker processes. Default: all cores.")]
Weights = Annotated[str | None, typer.Option(help="Also give a custom total: 'equal', or such as 'ep=5,lk=0'.")]
PolicyArguments = Annotated[list[str] | None, typer.Option(help="NAME=VALUE for the policy; may be repeated.")]
PolicyPython = Annotated[str | None, typer.Option(help="Run the policy in this interpreter, which needs only NumPy.")]
PolicyTimeout = Annotated[float | None, typer.Option(help="Seconds for each answer there. Default: 120.")]
Device = Annotated[str | None, typer.Option(help="Where a NAVSIM agent runs, such as cuda:0.")]
RunOut = Annotated[Path, typer.Option(help="The run folder. The same command resumes an unfinished run.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Run only the first scenes; in two stages, whole groups.")]
SkipMissing = Annotated[bool, typer.Option("--skip-missing", help="Run what there is, as a partial run.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Delete the run in --out, and start again.")]
Ray = Annotated[str | None, typer.Option(help="The address of a Ray cluster to run on.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with scores as fractions.")]


def policy_arguments(items: list[str] | None, flag: str = "--policy-arg") -> dict[str, Any]:
    """A value is JSON if it parses as such, and text otherwise."""
    import json

    arguments = {}
    for item in items or ():
        name, equals, text = item.partition("=")
        if not (equals and name.replace(".", "_").isidentifier()):
            raise SettingError(f"{flag} needs NAME=VALUE, not {item!r}.")
        try:
            arguments[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            arguments[name] = text
    return arguments
