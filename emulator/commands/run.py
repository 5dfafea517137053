from pathlib import Path

import click

from emulator.options import (
    local_watch_options,
    out_option,
    pace_option,
    plugin_option,
    scenario_argument,
    set_option,
)


@click.command("run")
@scenario_argument
@out_option
@set_option
@click.option(
    "--engine",
    type=click.Choice(["processes", "inline"]),
    default="processes",
    help="A process for each sensor (the default), or all in this one. The result is the same.",
)
@local_watch_options
@pace_option
@click.option("--journal", is_flag=True, help="Write every message's fate to journal.jsonl.")
@click.option("-v", "--verbose", is_flag=True, help="Show every message's fate as the run goes.")
@plugin_option
def command(
    scenario: Path | None,
    out: Path | None,
    settings: tuple[str, ...],
    engine: str,
    watch: tuple[str, int] | None,
    pace: float | None,
    journal: bool,
    verbose: bool,
    plugins: tuple[Path, ...],
) -> None:
    """Plan, start the sensors, and report where the source is.

    Without SCENARIO, runs the built-in field of 20 sensors and 300 cells.
    """
    from emulator.foreground import run_in_foreground

    run_in_foreground(
        scenario,
        settings,
        plugins,
        out=out,
        engine=engine,
        watch=watch,
        pace=pace,
        journal=journal,
        verbose=verbose,
    )
