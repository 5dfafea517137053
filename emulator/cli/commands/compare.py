"""`hypomesh compare`"""

from pathlib import Path

import click

from emulator.cli.options import jobs_option, out_option, plugin_option, scenario_argument, set_option


@click.command("compare")
@scenario_argument
@out_option
@set_option
@jobs_option
@plugin_option
def command(
    scenario: Path | None,
    out: Path | None,
    settings: tuple[str, ...],
    jobs: int | None,
    plugins: tuple[Path, ...],
) -> None:
    """Say whether a mesh or a gateway suits a deployment.

    It is run under tree, terms, gateway and central, and each sensor is killed in turn.
    """
    from agents.plugins import load_plugins
    from emulator.jobs.comparison import compare
    from emulator.scenario import load_scenario
    from emulator.views.architectures import HEADINGS, cells, method
    from emulator.views.progress import ShowProgress
    from emulator.views.terminal import say, show_table

    load_plugins(plugins)
    loaded = load_scenario(scenario, settings)
    with ShowProgress() as progress:
        comparison = compare(loaded, out=out, stem="compare", jobs=jobs, listener=progress)
    architectures = list(comparison.architectures.values())
    say(comparison.sentence, "bold")
    say()
    show_table(HEADINGS, map(cells, architectures))
    say()
    say(method(architectures))
    for note in comparison.notes:
        say(note, "yellow")
    say(f"Results are in {comparison.folder}")
