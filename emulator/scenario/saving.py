"""A scenario written out with its inputs, so that the folder repeats the run wherever it is moved."""

import shutil
from pathlib import Path

import tomli_w

from emulator.scenario.files import replacing, write_whole, writing
from emulator.scenario.labelled import is_labelled
from emulator.scenario.schema import Scenario


def save_scenario(scenario: Scenario, folder: Path) -> None:
    """Write folder/scenario.toml and folder/inputs/. An input that is already there is not copied again."""
    document = scenario.model_dump(by_alias=True, exclude_none=True)
    if not scenario.faults:
        del document["faults"]  # `faults = []` would forbid appending a [[faults]] table
    if is_labelled(scenario.model.kind):
        del document["area"]
    folder.mkdir(parents=True, exist_ok=True)
    for (name, key), original in scenario.files().items():
        relative = f"inputs/{name if key == 'file' else key}{original.suffix}"
        _copy_once(original, folder / relative)
        document[name][key] = relative
    write_whole(folder / "scenario.toml", tomli_w.dumps(document))


def _copy_once(original: Path, copy: Path) -> None:
    if not copy.exists():
        with writing(copy):
            copy.parent.mkdir(exist_ok=True)
            with replacing(copy) as draft:
                shutil.copyfile(original, draft)
