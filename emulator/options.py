"""Command-line options that several commands share."""

from pathlib import Path

import click

scenario_argument = click.argument("scenario", required=False, type=click.Path(path_type=Path))
set_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a setting, as in model.sigma=2."
)
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A Python file with your own rule, model or objective.",
)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A new or empty folder for the results. By default, one in runs/.",
)
pace_option = click.option(
    "--pace",
    type=click.FloatRange(0, 3600),
    default=0.0,
    metavar="SECONDS",
    help="Make each round last this long, to leave time for `link` and `status`.",
)
run_option = click.option(
    "--run", "folder", type=click.Path(path_type=Path), help="The run's folder, if several runs are going."
)
