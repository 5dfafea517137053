"""Centralised Bayes, reading by reading, with SciPy's densities. It shares no code with the product."""

import numpy as np
from scipy import special, stats


def mean_and_noise(settings, sensor, points):
    """`settings` is the scenario's [model] table, with this sensor's offset and gain."""
    distance = np.linalg.norm(points - sensor, axis=1)
    kind = settings["kind"]
    if kind == "range":
        mean = distance + settings.get("bias", 0)
    elif kind == "signal":
        mean = settings["power"] - 10 * settings["exponent"] * np.log10(np.clip(distance, 1, None))
    elif kind == "counts":
        mean = (
            settings["background"]
            + settings["strength"] / np.clip(distance, settings["min_distance"], None) ** 2
        )
    elif kind == "quadratic":
        mean = distance**2 / 2
    else:
        mean = np.angle((points[:, 0] - sensor[0]) + 1j * (points[:, 1] - sensor[1]))
    noise = settings.get("sigma", 1) + settings.get("sigma_per_metre", 0) * distance
    return settings.get("gain", 1) * mean + settings.get("offset", 0), noise


def log_likelihood(settings, sensor, points, readings):
    """Without constant error or cell spread."""
    mean, noise = mean_and_noise(settings, np.asarray(sensor), points)
    readings = np.asarray(readings)[:, None]
    if settings["kind"] == "counts":
        return stats.poisson.logpmf(readings, mean).sum(axis=0)
    if settings["kind"] == "bearing":
        return stats.norm.logpdf(np.angle(np.exp(1j * (readings - mean))), 0, noise).sum(axis=0)
    return stats.norm.logpdf(readings, mean, noise).sum(axis=0)


def posterior(world, heard=None):
    """`heard` maps each sensor that counts to the first round of its readings that does."""
    heard = dict.fromkeys(range(len(world.ids)), 1) if heard is None else heard
    total = np.zeros(len(world.hypotheses))
    for sensor, first in heard.items():
        model = world.models[sensor]
        if first <= world.rounds:
            readings = world.readings.block(sensor, first, world.rounds)[1]
            settings = vars(model) | {"kind": model.name}
            total += log_likelihood(settings, model.position, world.hypotheses.points, readings)
    return special.softmax(total)


def total_variation(first, second):
    return np.abs(first - second).sum() / 2
