"""A run as a command: progress while it goes, and a summary at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents.errors import RunError
from agents.plugins import load_plugin
from emulator.progress import ShowProgress
from emulator.running.launch import Onlooker, run
from emulator.scenario import load_scenario
from emulator.summary import print_summary


def run_in_foreground(
    path: Path | None,
    settings: Sequence[str],
    plugins: Sequence[Path],
    onlookers: Sequence[Onlooker] = (),
    **options: Any,
) -> None:
    """`options` are those of `launch.run`."""
    for plugin in plugins:
        load_plugin(plugin)
    scenario = load_scenario(path, settings)
    stem = "run" if path is None or path.stem == "scenario" else path.stem
    with ShowProgress(bar=not options.get("verbose")) as progress:
        finished = run(scenario, stem=stem, plugins=plugins, onlookers=[progress, *onlookers], **options)
    print_summary(finished)
    if finished.result["interrupted"]:
        raise RunError("The run was interrupted. Its folder holds what was measured.")
