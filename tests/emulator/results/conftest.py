import pytest

from emulator.results.folder import load_run
from tests.emulator.results import rules
from tests.fields import field, run_field

PLUGIN = rules.__file__


def heralded(rounds=30, **more):
    """The settings of four sensors under the rule `herald`, with these of its keys."""
    keys = {key: more.pop(key) for key in ("every", "finding") if key in more}
    settings = field(sensors=4, degree=2.5, rounds=rounds, **more)
    return settings | {"inference": {"rule": "herald", **keys}}


@pytest.fixture(scope="package")
def heralds(tmp_path_factory):
    """Such a run, as it is read from its folder."""
    return load_run(run_field(heralded(), out=tmp_path_factory.mktemp("herald")).folder)
