"""The fit of a model, without the deaf sensors and the links that would spoil it."""

import numpy as np
from scipy.special import stdtrit

from agents.arrays import Flags, Floats
from agents.errors import InputError
from agents.models import Model
from emulator.jobs.calibration.campaign import Links
from emulator.jobs.calibration.mixed_model import USUAL_GAIN_ERROR, Fit, MixedModel, free_parameters

MAD_TO_SIGMA = 1.4826
GROSS = 10.0  # robust deviations; real errors have long tails, and those belong in τ
LEAST_USED = 0.7  # of the links
DEAF_SLOPE = 0.5
DEAF_GAIN = 0.05
FALSE_ALARM = 1e-3  # for each sensor and test


def fit(model: Model, positions: Floats, links: Links) -> tuple[Fit, Flags, list[int]]:
    """The fit, which links it used, and the deaf sensors.

    It leaves out deaf sensors, and links that miss by far more than the rest.
    """
    needed = len(free_parameters(model)) + 2
    if len(links) < needed:
        raise InputError(
            f"A {model.name} model needs readings from {needed} pairs of a sensor and a position, "
            f"and there are {len(links)}. Record at more positions."
        )
    used, deaf = np.ones(len(links), dtype=bool), list[int]()
    while True:
        kept = links.where(used)
        found = MixedModel(model, positions, kept).solve()
        newly_deaf = _deaf_sensors(found, kept)
        wrong = np.isin(kept.sensor, newly_deaf) if newly_deaf else _gross_links(found)
        if not wrong.any() or len(kept) - wrong.sum() < max(LEAST_USED * len(links), needed):
            return found, used, deaf
        deaf += newly_deaf
        used[np.flatnonzero(used)[wrong]] = False


def _gross_links(found: Fit) -> Flags:
    allowed = np.maximum(MAD_TO_SIGMA * np.median(np.abs(found.misses)), np.sqrt(found.noise))
    if found.key == "gain":  # errors in counts grow with the rate
        allowed = np.maximum(allowed, USUAL_GAIN_ERROR * found.predicted)
    excess = np.abs(found.misses) / (GROSS * allowed)
    # One gross link drags its sensor's other links with it, so only the very worst go at once.
    gross: Flags = excess >= max(0.75 * excess.max(), 1)
    return gross


def _deaf_sensors(found: Fit, links: Links) -> list[int]:
    """Those whose readings surely rise by under half of what the model predicts, or that count nothing."""
    deaf = []
    for sensor in np.unique(links.sensor).tolist():
        x, y = (values[links.sensor == sensor] for values in (found.predicted, links.mean))
        if found.key == "gain" and found.corrections[sensor] < DEAF_GAIN * np.median(found.corrections):
            deaf.append(sensor)
        elif len(x) >= 3 and np.ptp(x) and not found.model.ANGULAR:
            x, y, freedom = x - x.mean(), y - y.mean(), len(x) - 2
            slope = x @ y / (x @ x)
            error = np.sqrt(np.square(y - slope * x).sum() / freedom / (x @ x))
            deaf += [sensor] if slope + stdtrit(freedom, 1 - FALSE_ALARM) * error < DEAF_SLOPE else []
    return deaf
