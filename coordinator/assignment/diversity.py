"""The objective of Paritosh, Atanasov and Martínez (IEEE CDC 2019)."""

import math
from typing import NamedTuple

import numpy as np

from agents.arrays import Flags, Floats, Integers, positions_of
from coordinator.assignment.candidates import Candidates
from coordinator.assignment.objective import Growth, Objective, Scorer

SERIES_RATE = 30.0  # from this rate on, the series for a Poisson's entropy is good to 10⁻⁸
MOST_COUNTS = 90  # below that rate, a higher count has a probability under 10⁻¹⁸


class Laws(NamedTuple):
    """Distributions p_i(· | θ) of one reading, as arrays of one shape."""

    mean: Floats
    variance: Floats

    def at(self, *index: slice | Integers | None) -> "Laws":
        return Laws(self.mean[index], self.variance[index])


class Diversity(Objective):
    """Σ_v [ Σ_{e in v's tree} KL_e(θ_v) + Σ_{i holds v} H(p_i(· | θ_v)) ], in nats.

    KL_e is the mean of the two divergences between the link's ends, and v's tree is the heaviest that spans
    its holders. As in the paper, p_i has neither a constant error nor cell spread. It is Poisson for counts
    and Gaussian for every other model.
    """

    name = "diversity"

    def values(self, hypotheses: Integers, holders: Integers) -> Floats:
        laws, adjacent = self.laws(hypotheses, holders), self.problem.adjacent
        each = np.arange(len(hypotheses))
        value: Floats = self.entropy(laws).sum(axis=1)
        # Prim's algorithm, on every set at once. SciPy's needs each set's whole adjacency, and is no quicker.
        heaviest, outside = np.full(holders.shape, -np.inf), np.ones(holders.shape, dtype=bool)
        latest = np.zeros(len(each), dtype=np.int64)
        for _ in range(holders.shape[1] - 1):
            outside[each, latest] = False
            weights = self.divergence(laws.at(each, latest, None), laws)
            np.maximum(heaviest, weights, out=heaviest, where=adjacent[holders[each, latest, None], holders])
            latest = np.where(outside, heaviest, -np.inf).argmax(axis=1)
            value += heaviest[each, latest]
        return value

    def scorer(self, candidates: Candidates) -> Scorer:
        return _TreeScorer(self, candidates)

    def laws(self, hypotheses: Integers, sensors: Integers) -> Laws:
        """The law of each of `sensors`, shape (k, s), at its row's hypothesis."""
        laws = Laws(np.empty(sensors.shape), np.empty(sensors.shape))
        for model, flat in zip(
            self.problem.models, positions_of(sensors, len(self.problem.models)), strict=True
        ):
            if len(flat):
                points = self.problem.hypotheses.points[hypotheses[flat // sensors.shape[1]]]
                laws.mean.flat[flat] = model.expected(points)
                laws.variance.flat[flat] = np.square(model.noise(points))
        return laws

    def entropy(self, laws: Laws) -> Floats:
        """Gaussian: ½ log 2πeσ²."""
        gaussian: Floats = 0.5 * np.log(math.tau * math.e * laws.variance)
        return _poisson_entropy(laws.mean, gaussian) if self._poisson else gaussian

    def divergence(self, a: Laws, b: Laws) -> Floats:
        """½ (KL(a ‖ b) + KL(b ‖ a)), for means that are Δ apart.

        Gaussian: ((σ_a² − σ_b²)² + Δ² (σ_a² + σ_b²)) / 4σ_a²σ_b².    Poisson: ½ Δ log(λ_a / λ_b).
        """
        apart = self.problem.models[0].difference(a.mean, b.mean)
        if self._poisson:
            return np.asarray(0.5 * apart * np.log(a.mean / b.mean))
        spread = np.square(a.variance - b.variance) + apart * apart * (a.variance + b.variance)
        return spread / (4 * a.variance * b.variance)

    @property
    def _poisson(self) -> bool:
        return self.problem.models[0].POISSON


def _poisson_entropy(rate: Floats, gaussian: Floats) -> Floats:
    """The defining sum at low rates, and the asymptotic series in 1/λ at high ones."""
    inverse = 1 / np.maximum(rate, SERIES_RATE)
    entropy = gaussian - inverse * (1 / 12 + inverse * (1 / 24 + inverse * (19 / 360 + inverse * 9 / 80)))
    low = rate < SERIES_RATE
    log_rate, log_chance = np.log(rate[low]), -rate[low]
    total = np.zeros(len(log_rate))
    for count in range(1, MOST_COUNTS + 1):
        total -= np.exp(log_chance) * log_chance
        log_chance += log_rate - math.log(count)
    entropy[low] = total
    return entropy


class _TreeScorer(Scorer):
    window = 3000  # the value is nearly linear, so small errors in the prices cost much
    patience = 3

    def __init__(self, objective: Diversity, candidates: Candidates) -> None:
        super().__init__(objective, candidates)
        self.diversity = objective
        self.laws = objective.laws(np.arange(len(candidates.sensors)), candidates.sensors)
        self.entropy = objective.entropy(self.laws)

    def growth(self, rows: Integers, member: Flags) -> Growth:
        return _TreeGrowth(self, rows, member)


class _TreeGrowth:
    """A newcomer hangs on by its heaviest link. Rewiring the tree may gain more, which `values` counts."""

    def __init__(self, scorer: _TreeScorer, rows: Integers, member: Flags) -> None:
        self.scorer, self.rows = scorer, rows
        self.laws, self.entropy = scorer.laws.at(rows), scorer.entropy[rows]
        self.heaviest = np.zeros(member.shape)
        left = member.copy()
        while left.any():  # a set that runs out repeats its first member, which changes nothing
            slots = np.where(left.any(axis=1), left.argmax(axis=1), member.argmax(axis=1))
            left[np.arange(len(rows)), slots] = False
            self.add(slots)

    def gains(self, open_slots: Flags) -> Floats:
        return self.entropy + self.heaviest

    def add(self, slots: Integers) -> None:
        weights = self.scorer.diversity.divergence(
            self.laws.at(np.arange(len(slots)), slots, None), self.laws
        )
        np.maximum(
            self.heaviest, weights * self.scorer.candidates.linked(self.rows, slots), out=self.heaviest
        )
