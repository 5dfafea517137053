"""What a sweep varies: read from a file or a mapping, and changed from the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.wording import did_you_mean, shown
from emulator.scenario.settings import dotted, parse_value, plain, read_toml, split_setting

EXAMPLES = Path(__file__).with_name("examples")
KEYS = ("scenario", "seeds", "plot", "curves", "set", "vary", "cases")
TOP = {"scenario", "seeds", "plot", "curves"}  # the keys that are not tables
CASE, LOSS = "case", "loss"  # the two axes that are not keys of a scenario
DEFAULT_SEEDS = 10
DEFAULT_PLOT = ("error", "decided", "decided_round", "bytes")


@dataclass
class Description:
    scenario: Path | Mapping[str, Any] | None = None
    seeds: Any = DEFAULT_SEEDS  # a count, or a list
    plot: Any = DEFAULT_PLOT
    curves: Any = ()
    settings: dict[str, Any] = field(default_factory=dict)
    axes: dict[str, list[Any]] = field(default_factory=dict)  # the first is drawn along x
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)  # the settings of each value of CASE
    folders: dict[str, Path] = field(default_factory=dict)  # where paths start, for keys that a file gave
    name: str = "sweep"

    def change(
        self, axes: Mapping[str, Any], settings: Mapping[str, Any], seeds: Any, plot: Any, curves: Any = None
    ) -> None:
        """What is given beside a file overrides it. None changes nothing."""
        axes = dict(dotted(axes))
        if both := axes.keys() & settings.keys():
            raise InputError(f"{shown(min(both))} is both set and varied. Keep one.")
        self._fix(settings)
        self.vary(axes)
        self.seeds = self.seeds if seeds is None else seeds
        self.plot = self.plot if plot is None else plot
        self.curves = self.curves if curves is None else curves

    def _fix(self, settings: Mapping[str, Any]) -> None:
        """Give these keys one value in every run, even those that were varied."""
        for key, value in settings.items():
            if key == CASE:
                self.vary({CASE: [value]})
                continue
            if home := next((name for name, case in self.cases.items() if key in case), None):
                raise InputError(f"The case {shown(home)} sets {shown(key)}. Change it there.")
            self.settings[key] = value
            self.axes.pop(key, None)
            self.folders.pop(key, None)

    def vary(self, axes: Mapping[str, Any]) -> None:
        for key, values in axes.items():
            values = plain(values)
            if isinstance(values, str) or not isinstance(values, Sequence) or not values:
                raise InputError(
                    f"{shown(key)} is varied over {shown(values)}. Give a list of one value or more, in [ ]."
                )
            self.axes[key] = list(values)
            self.settings.pop(key, None)
            if key != CASE:
                self.folders.pop(key, None)

    def add_cases(self, cases: Mapping[str, Any]) -> None:
        for name, settings in cases.items():
            if not isinstance(settings, Mapping):
                raise InputError(f"The case {shown(name)} should be a table of settings, or {{}} for none.")
            self.cases[name] = dict(dotted(settings))
        if cases:
            self.vary({CASE: list(self.cases)})


def describe(source: Path | Mapping[str, Any] | None, example: str | None = None) -> Description:
    """`source` is a sweep or a scenario. With `example` it is the scenario that the example is run on."""
    document = read_toml(source) if isinstance(source, Path) else source or {}
    if any(key in document for key in KEYS):
        if example:
            raise InputError("An example takes a scenario, and this is a sweep. Give one or the other.")
        try:
            return _from_document(document, source if isinstance(source, Path) else Path("sweep"))
        except InputError as error:
            raise InputError(f"{source}: {error}" if isinstance(source, Path) else str(error)) from None
    description = Description()
    if example:
        examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.toml"))}
        if example not in examples:
            raise InputError(f"There is no example {shown(example)}. Choose from {', '.join(examples)}.")
        description = describe(examples[example])
    if source is not None:
        description.scenario = source
        description.settings.clear()  # an example's suit the built-in field
    return description


def _from_document(document: Mapping[str, Any], path: Path) -> Description:
    description = Description(name=path.stem)
    for key, value in document.items():
        if key in ("set", "vary", "cases") and isinstance(value, Mapping) and (astray := TOP & value.keys()):
            raise InputError(f"Move {min(astray)} to the top of the file, above every [table].")
        match key, value:
            case "scenario", str() | Path():
                description.scenario = path.parent / Path(value).expanduser()
            case "seeds" | "plot" | "curves", _:
                setattr(description, key, value)
            case "set", Mapping():
                description.settings = dict(dotted(value))
            case "vary", Mapping():
                description.vary(dict(dotted(value)))
            case "cases", Mapping():
                description.add_cases(value)
            case _ if key in KEYS:
                raise InputError(f"{key} should be {'a path in quotes' if key == 'scenario' else 'a table'}.")
            case _:
                hint = did_you_mean(key, KEYS) or " A scenario's keys go under [set] or [vary]."
                raise InputError(f"A sweep has no key {shown(key)}.{hint}")
    if both := dict(dotted(document.get("set", {}))).keys() & description.axes.keys():
        raise InputError(f"{shown(min(both))} is in both [set] and [vary]. Keep one.")
    description.folders = dict.fromkeys([*description.settings, *description.axes], path.parent)
    return description


def parse_axes(texts: Sequence[str]) -> dict[str, list[Any]]:
    """From KEY=VALUE,VALUE,…"""
    axes = {}
    for text in texts:
        key, values = split_setting(text, "KEY=VALUE,VALUE, as in loss=0,0.3")
        if key in axes:
            raise InputError(f"{shown(key)} is varied twice. List all of its values at once, with commas.")
        axes[key] = _values(values)
    return axes


def _values(text: str) -> list[Any]:
    for attempt in text, f"[{text}]":
        if isinstance(values := parse_value(attempt), list):
            return values
    return [parse_value(word) for word in text.strip("[], ").split(",")]
