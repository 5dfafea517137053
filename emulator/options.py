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
