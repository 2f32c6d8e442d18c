"""Commands that check a policy or a data set before a run."""

from typing import Annotated

import typer

from simharness.commands.options import (
    POLICY_HELP,
    Data,
    Device,
    Maps,
    PolicyArguments,
    PolicyPython,
    PolicyTimeout,
    SplitName,
    Workers,
    policy_arguments,
)

app = typer.Typer()


@app.command("check-policy")
def check_policy_command(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=POLICY_HELP)],
    policy_arg: PolicyArguments = None,
    policy_python: PolicyPython = None,
    policy_timeout: PolicyTimeout = None,
    device: Device = None,
) -> None:
    """Try a policy in generated situations, and say how to fix what is wrong. Needs no data set."""
    from simharness.agents.plugins.remote import policy_spec
    from simharness.checks.policy_check import check_policy, describe

    spec = policy_spec(policy, policy_arguments(policy_arg or []), device, policy_python, policy_timeout)
    findings = check_policy(spec)
    print("\n".join(describe(findings)))
    raise typer.Exit(any(finding and finding.is_fault for finding in findings.values()))


@app.command()
def check_data(
    data: Data = None,
    maps: Maps = None,
    split: SplitName = None,
    images: Annotated[bool, typer.Option(help="Whether missing images are a fault.")] = True,
    list_all: Annotated[bool, typer.Option("--all", help="List every problem, not the first of each kind.")] = False,
    workers: Workers = None,
) -> None:
    """List missing or damaged logs, maps, synthetic scenes and images."""
    from simharness.runs.checking import check_data
    from simharness.runs.progress import progress_bar
    from simharness.scenarios.opening import open_scenes

    text, is_whole = check_data(open_scenes(data, split, maps), images, list_all, workers, progress_bar)
    print(text)
    raise typer.Exit(0 if is_whole else 1)
