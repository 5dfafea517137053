"""Selection for any sensor model, by averaging its Fisher information over the hypotheses."""

from collections.abc import Sequence

import numpy as np

from agents.arrays import Floats
from agents.hypotheses import Hypotheses
from agents.models import Model
from coordinator.selection.problem import Observations, triangular
from coordinator.selection.threads import one_thread


@one_thread()
def averaged_fisher(models: Sequence[Model], hypotheses: Hypotheses) -> Observations:
    """What one reading from each sensor says about the source's (x, y).

        Iᵢ = mean over Θ of ∇gᵢ ∇gᵢᵀ / (σᵢ² + sigma_static²)

    The prior has the mean and covariance of Θ. For a quadratic model with constant noise this average is
    exactly the closed form of `builders`.
    """
    points = hypotheses.points
    centre = points.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(points[:, :2].T, bias=True))
    # Hypotheses on a line have no variance across it.
    root = axes * np.sqrt(np.maximum(variances, max(hypotheses.cell**2 / 12, 1e-12)))

    def slopes_at(model: Model, at: Floats) -> Floats:
        _, variance, static = model.predict(at)
        slope: Floats = model.gradient(at) * (model.gain / np.sqrt(variance + static))[:, None]
        return slope

    def slopes(x: Floats) -> Floats:
        return np.vstack([slopes_at(model, np.array([[*x, centre[2]]])) for model in models])

    factors = np.array([triangular(slopes_at(model, points)) for model in models])
    return Observations(factors @ root / np.sqrt(len(points)), centre[:2], root, slopes)
