"""Sensors that do not behave as the others do, and fits that do not follow the readings."""

import numpy as np
from scipy.special import chdtri

from agents.arrays import Floats
from emulator.jobs.calibration.campaign import Links
from emulator.jobs.calibration.fitting import FALSE_ALARM, MAD_TO_SIGMA
from emulator.jobs.calibration.mixed_model import Fit

LEAST_EXPLAINED = 0.2
NOISY = 3.0  # times the model's noise
UNUSUAL = 5.0  # robust deviations from the median correction


def suspect_sensors(
    ids: list[str], fit: Fit, links: Links, left_out: Links, deaf: list[int]
) -> dict[str, str]:
    """What is wrong with each sensor that stands out."""
    heard = np.unique(links.sensor)
    middle = np.median(fit.corrections[heard])
    usual = MAD_TO_SIGMA * np.median(np.abs(fit.corrections[heard] - middle))
    usual = max(usual, 0.1 if fit.key == "gain" else float(np.sqrt(np.median(fit.variances))))
    findings = {}
    for sensor, name in enumerate(ids):
        own, correction = links.sensor == sensor, fit.corrections[sensor]
        gross = int((left_out.sensor == sensor).sum())
        misfit = float((fit.misses[own] ** 2 / fit.variances[own]).sum())
        if sensor in deaf:
            findings[name] = "deaf: its readings hardly follow the source, so readings.ignore leaves it out"
        elif not own.any() and not gross:
            findings[name] = "silent: it has no usable readings, so it is not calibrated"
        elif gross:
            findings[name] = f"odd: far from the model at {gross} of the positions, which the fit leaves out"
        elif misfit > max(chdtri(own.sum(), FALSE_ALARM), 4 * own.sum()):
            findings[name] = (
                f"odd: it misses by {(misfit / own.sum()) ** 0.5:.1f} times the usual; check its position"
            )
        elif (ratio := _noise_ratio(links.where(own), fit.noise[own])) > NOISY:
            findings[name] = f"odd: it is {ratio:.1f} times as noisy as the model"
        elif abs(correction - middle) > UNUSUAL * usual:
            findings[name] = (
                f"odd: its {fit.key} of {correction:.3g} is far from the others', and is corrected"
            )
    return findings


def _noise_ratio(own: Links, noise: Floats) -> float:
    freedom = float((own.count - 1).sum())
    return float(np.sqrt((own.scatter / (noise * own.count)).sum() / freedom)) if freedom >= 10 else 1.0


def doubts(found: Fit, links: Links) -> list[str]:
    """Whether the model follows the readings at all, once each sensor's own level is taken out."""
    found_wrong = []
    levels = np.bincount(links.sensor, links.mean) / np.maximum(np.bincount(links.sensor), 1)
    moved = np.square(links.mean - levels[links.sensor]).sum()
    if (
        moved
        and np.square(found.model.difference(links.mean, found.predicted)).sum()
        > (1 - LEAST_EXPLAINED) * moved
    ):
        found_wrong.append(
            f"A {found.model.name} model hardly follows these readings. "
            "Check model.kind, and that each run has its own position."
        )
    if found.key == "offset" and not links.scatter.any():
        found_wrong.append(
            "No sensor's readings vary within a run, so sigma could not be fitted and is as it was."
        )
    return found_wrong
