"""Every candidate's gain in trace or log det, without a d × d inverse for each.

With F a candidate's factor, L the prior's root and C the bound on the white unknown, Woodbury's identity
needs only the r × r matrices M = F C Fᵀ and N = F C LᵀL C Fᵀ. The gain is Tr (I + M)⁻¹ N, or log det (I + M).
"""

import numpy as np

from agents.arrays import Floats, Integers
from coordinator.selection.bound import Bound, Criterion, lost_directions
from coordinator.selection.problem import Observations, blocks

LOW_RANK = 12
# Updates subtract, so they lose digits as the bound shrinks: start afresh once it has by this factor.
MOST_SHRINKAGE = 1e3
# A candidate whose I + M may be worse conditioned than this is scored by the slow, exact route.
WORST_CONDITION = 1e7


class Scores:
    """Forms M and N anew for each pick."""

    def __init__(self, problem: Observations, criterion: Criterion) -> None:
        self.factors = problem.factors
        self.criterion = criterion
        self.bound = Bound.prior(problem)

    def add(self, pick: int) -> None:
        self.bound = self.bound.after(self.factors[pick])

    def exact(self, candidates: Integers) -> Floats:
        parts = blocks(len(candidates), self.factors[0].size)
        return np.concatenate([self.bound.gain(self.factors[candidates[p]], self.criterion) for p in parts])

    def estimates(self) -> Floats:
        """The gains, good to about eight digits."""
        n, rank, d = self.factors.shape
        gains = np.empty(n)
        for block in blocks(n, rank * d):
            white = self.factors[block] @ self.bound.whitener
            total = white @ white.mT + np.eye(rank)
            if total.max() > WORST_CONDITION:
                gains[block] = self.exact(np.arange(n)[block])
            elif self.criterion == "logdet":
                gains[block] = np.linalg.slogdet(total).logabsdet
            else:
                seen = white @ self.bound.spread.T
                gains[block] = np.linalg.trace(np.linalg.solve(total, seen @ seen.mT))
        return gains


class LowRankScores(Scores):
    """Keeps M and N up to date, in O(r² d) a candidate. Candidates run along the last axis."""

    def __init__(self, problem: Observations, criterion: Criterion) -> None:
        super().__init__(problem, criterion)
        self.columns = np.ascontiguousarray(self.factors.transpose(1, 2, 0))
        self._start_afresh()

    def add(self, pick: int) -> None:
        before = self.bound
        super().add(pick)
        if np.square(self.bound.triangle @ self.fresh.whitener).sum() - len(before.root) > MOST_SHRINKAGE:
            self._start_afresh()
            return
        # C loses V Vᵀ. With P = F V and Q = F (C − ½ V Vᵀ) LᵀL V, M loses P Pᵀ and N loses P Qᵀ + Q Pᵀ.
        lost = lost_directions(self.factors[pick] @ before.whitener)
        v, seen = before.whitener @ lost, before.spread @ lost
        w = before.whitener @ (before.spread.T @ seen) - v @ (seen.T @ seen) / 2
        p, q = np.split(np.vstack([v.T, w.T]) @ self.columns, 2, axis=1)
        self.m -= _products(p, p)
        cross = _products(p, q)
        self.n -= cross
        self.n -= cross.swapaxes(0, 1)

    def estimates(self) -> Floats:
        """Gaussian elimination on I + M, for all candidates at once; N undergoes the same congruence."""
        m, n = self.m, self.n
        gains = np.zeros(m.shape[-1])
        doubtful = np.zeros(len(gains), bool)
        for step in range(len(m)):
            excess = np.maximum(m[0, 0], 0.0)
            pivot = 1 + excess
            doubtful |= self.m[step, step] > WORST_CONDITION * pivot
            ratios = m[1:, :1] / pivot
            m = m[1:, 1:] - ratios * m[:1, 1:]
            if self.criterion == "logdet":
                gains += np.log1p(excess)
            else:
                gains += n[0, 0] / pivot
                n = n[1:] - ratios * n[:1]
                n = n[:, 1:] - n[:, :1] * ratios.swapaxes(0, 1)
        if doubtful.any():
            gains[doubtful] = self.exact(np.flatnonzero(doubtful))
        return gains

    def _start_afresh(self) -> None:
        self.fresh = self.bound
        rank, d, count = self.columns.shape
        self.m, self.n = np.empty((2, rank, rank, count))
        for block in blocks(count, rank * d):
            white = self.bound.whitener.T @ self.columns[:, :, block]
            seen = self.bound.spread @ white
            self.m[:, :, block], self.n[:, :, block] = _products(white, white), _products(seen, seen)


def _products(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ikn,jkn->ijn", left, right))
