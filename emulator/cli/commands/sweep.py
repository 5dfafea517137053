"""`hypomesh sweep`"""

from pathlib import Path

import click

from agents.errors import InputError, RunError
from emulator.cli.options import PATH, jobs_option, plugin_option, set_option


@click.command("sweep")
@click.argument("file", required=False, type=PATH)
@click.option("--example", metavar="NAME", help="A ready-made sweep: capacity, loss or rules.")
@click.option(
    "--vary",
    "axes",
    multiple=True,
    metavar="KEY=VALUE,...",
    help="An axis of the grid, as in inference.rule=tree,partial or loss=0,0.3. The first is drawn along x.",
)
@set_option
@click.option("--seeds", type=click.IntRange(1), metavar="COUNT", help="Runs of each setting; by default 10.")
@click.option("--plot", metavar="MEASURE,...", help="What to draw and print, as in error,decided_bytes.")
@click.option("--curves", metavar="MEASURE,...", help="What to draw round by round, as in error,belief.")
@click.option(
    "--out",
    type=PATH,
    help="A new or empty folder, or that of the same sweep, to resume it. By default, a new one in runs/.",
)
@click.option(
    "--engine",
    type=click.Choice(["inline", "processes"]),
    default="inline",
    help="A run's sensors in one process (the default), or a process each. The results are the same.",
)
@jobs_option
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler whose workers do the runs.")
@plugin_option
def command(
    file: Path | None,
    example: str | None,
    axes: tuple[str, ...],
    settings: tuple[str, ...],
    seeds: int | None,
    plot: str | None,
    curves: str | None,
    out: Path | None,
    engine: str,
    jobs: int | None,
    cluster: str | None,
    plugins: tuple[Path, ...],
) -> None:
    """Run a grid of settings under many seeds, and compare them.

    FILE is a sweep file, or a scenario to vary. Without it, the built-in field is varied. Given the
    folder of a finished sweep, this prints its table again.
    """
    from agents.plugins import load_plugins
    from emulator.jobs.sweep.description import describe, parse_axes
    from emulator.jobs.sweep.results import load_sweep
    from emulator.jobs.sweep.running import run_sweep
    from emulator.jobs.sweep.summary import print_summary
    from emulator.scenario.settings import pairs_of

    if file and file.is_dir():
        if example or axes or settings or seeds or plot or curves or out:
            raise InputError(f"{file} is a folder. Give it alone to see its table, or as --out to resume it.")
        print_summary(load_sweep(file))
        return
    description = describe(file, example)
    measures = (None if text is None else text.replace(",", " ").split() for text in (plot, curves))
    description.change(parse_axes(axes), dict(pairs_of(settings)), seeds, *measures)
    load_plugins(plugins)
    try:
        finished = run_sweep(description, engine=engine, out=out, keep=True, jobs=jobs, cluster=cluster)
    except KeyboardInterrupt as interrupt:
        raise RunError(
            " ".join(["The sweep was interrupted.", *getattr(interrupt, "__notes__", [])])
        ) from None
    print_summary(finished)
