"""Sensors that have stopped measuring but go on reporting.

Readings are stuck only if they vary too little both for the model and beside the other sensors. So a logger
that rounds coarsely or holds its values, or a file with no noise in it, loses nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from agents.arrays import Flags, Floats
from agents.models import Counts, Model

LOG_CHANCE = math.log(1e-12)
LEAST_REPEAT_RATE = 0.02
QUIET = 1 / 400  # of the variance; a healthy radio link can be thirty times as steady as the rest
QUIET_COUNTS = 1 / 25
LEAST_COUNT_VARIANCE = 0.25  # whole numbers may agree by luck


def stuck_readings(values: Sequence[Floats], models: Sequence[Model], probes: Floats) -> list[Flags]:
    """For each sensor, which of its readings are stuck. `probes` are places where the source may be."""
    several = [own for own in values if len(own) > 1]
    if not several:
        return [np.zeros(len(own), dtype=bool) for own in values]
    repeats = np.quantile(
        [((own[1:] == own[:-1]).sum() + 1) / len(own) for own in several], 0.5, method="lower"
    )
    variance = np.quantile([_variance(own, models[0]) for own in several], 0.5, method="lower")
    return [
        _long_runs(own, model, probes, max(float(repeats), LEAST_REPEAT_RATE))
        | _too_quiet(own, model, probes, float(variance))
        for own, model in zip(values, models, strict=True)
    ]


def _long_runs(values: Floats, model: Model, probes: Floats, usual: float) -> Flags:
    """Runs of one value, where an ordinary sensor repeats itself at the rate `usual`."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    chance = (lengths - 1) * math.log(usual)
    if isinstance(model, Counts):
        # At any rate P(k) ≤ 1 / √(2πk). Under a gamma rate of shape a, n zeros have P = (1 + n g / a)^(−a).
        rate = float(model.expected(probes).min()) / 2
        shape = rate**2 / max(model.sigma_static**2, 1e-30 * rate**2)
        level = values[starts]
        counting = -(lengths - 1) * np.log(math.tau * np.maximum(level, 1)) / 2
        chance = np.maximum(chance, np.where(level < 1, -shape * np.log1p(lengths * rate / shape), counting))
    return np.repeat(chance < LOG_CHANCE, lengths)


def _too_quiet(values: Floats, model: Model, probes: Floats, usual: float) -> bool:
    """Whether a sensor only flickers in its last digit: P(χ²ₖ ≤ r k) ≤ (r e^(1 − r))^(k/2) for r < 1."""
    if len(values) < 2:
        return False
    variance, quiet = _variance(values, model), QUIET_COUNTS if isinstance(model, Counts) else QUIET
    if variance >= quiet * usual:
        return False
    if isinstance(model, Counts):
        ratio = max(variance, LEAST_COUNT_VARIANCE / max(float(values.mean()), 1e-100))
    else:
        ratio = max(variance / float(model.noise(probes).min()) ** 2, 1e-6)
    return ratio < quiet and (len(values) - 1) / 2 * (math.log(ratio) + 1 - ratio) < LOG_CHANCE


def _variance(values: Floats, model: Model) -> float:
    """For counts, as a multiple of their mean."""
    variance = float(model.difference(values, values[0]).var(ddof=1))
    return variance / max(float(values.mean()), 1e-100) if isinstance(model, Counts) else variance
