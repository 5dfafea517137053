import numpy as np
import pytest

from agents.models.radial import Signal
from coordinator.selection import expected
from coordinator.selection.expected import ExpectedError

PLACES = np.random.default_rng(0).uniform(0, (30, 20, 0), (60, 3))


def confused(models, blur, count):
    """The module's formula, a pair at a time, with the level at which the two places are most alike."""
    errors = []
    for here in PLACES:
        distances = np.linalg.norm(PLACES - here, axis=1)
        nearest, weights = distances.argsort()[:count], []
        for there in PLACES[nearest]:
            pair = np.array([here, there])
            noise = np.sqrt([(m.predict(pair).variance + m.spread(pair, blur)).sum() for m in models])
            apart = np.array([np.subtract(*m.expected(pair)) for m in models]) / noise
            shift = np.append(2**0.5 * models[0].sigma_shared / noise, 1.0)
            weights.append(np.exp(-np.linalg.lstsq(shift[:, None], np.append(apart, 0.0))[1][0] / 2))
        errors.append(np.average(distances[nearest], weights=weights) / 2**0.5)
    return errors


@pytest.mark.parametrize("count", [60, 20])
@pytest.mark.parametrize(("sigma", "shared"), [(3.0, 0.0), (3.0, 6.0), (0.5, 5000.0)])
def test_confusion_among_all_places_or_the_nearest_follows_the_formula(count, sigma, shared, monkeypatch):
    monkeypatch.setattr(expected, "PAIRS", len(PLACES) * count)
    monkeypatch.setattr(ExpectedError, "local", lambda self, trace, determinant: 0 * trace)
    models = [Signal(position=(x, 10.0, 2.0), sigma=sigma, sigma_shared=shared) for x in (0.0, 12.0, 30.0)]
    error, sensors = ExpectedError(models, PLACES, 1.0, 1), range(len(models))
    found = error.at_points(error.bounds.information(sensors), error.contrast_of(sensors))
    assert found == pytest.approx(confused(models, error.blur, count), rel=1e-3, abs=1e-4)
