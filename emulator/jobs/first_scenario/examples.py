"""The named examples: what each shows, and its scenario."""

from typing import Any, NamedTuple

from emulator.scenario.loading import REFERENCE_FIELD, REFERENCE_NOISE, REFERENCE_SOURCE


class Example(NamedTuple):
    summary: str
    document: dict[str, Any] | None  # None for an example that is made of tables


_REFERENCE = REFERENCE_FIELD | {
    "seed": 1,
    "rounds": 100,
    "model": {"kind": "range", **REFERENCE_NOISE},
    "source": {"at": REFERENCE_SOURCE},
}
EXAMPLES = {
    "reference": Example("Twenty range sensors in a field of 100 by 75 m.", _REFERENCE),
    "radio": Example(
        "A transmitter found by signal strength, with shadowing that does not average away.",
        _REFERENCE | {"model": {"kind": "signal", "exponent": 2.7, "sigma": 4.0, "sigma_static": 2.0}},
    ),
    "radiation": Example(
        "A gamma source found by Poisson counts above a background.",
        _REFERENCE | {"model": {"kind": "counts", "background": 5.0, "strength": 2000.0}},
    ),
    "bearings": Example(
        "Direction finders whose compasses are each a little off.",
        _REFERENCE | {"model": {"kind": "bearing", "sigma": 0.2, "sigma_static": 0.03}},
    ),
    "lossy": Example(
        "The reference field, where links lose messages and one sensor crashes.",
        _REFERENCE
        | {"faults": [{"kind": "loss", "rate": 0.3}, {"kind": "crash", "sensors": ["s07"], "from": 20}]},
    ),
    "survey": Example("Made-up field data in degrees, to try `init --sensors` and `calibrate` on.", None),
}
