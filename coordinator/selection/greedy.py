"""Greedy choice, without inverting a d × d matrix for each candidate."""

import numpy as np

from agents.arrays import Floats, Integers
from coordinator.selection.bound import TIE, Bound, Criterion, first_best, lost_directions
from coordinator.selection.problem import Problem, blocks

# Updates subtract, so they lose digits as the bound shrinks: start afresh once it has by this factor.
MOST_SHRINKAGE = 1e3
# Above this, forming I + M for several rows rounds away too much of I.
LARGEST_GRAM = 1e7
SHORTLIST = 1e-6  # estimates this close to the best, relatively, are scored exactly


def greedy(problem: Problem, k: int, criterion: Criterion) -> list[int]:
    """k times, the candidate of greatest gain. Ties go to the lowest index."""
    scores = Scores(problem, "logdet" if criterion == "logdet" else "trace")
    free = np.arange(len(problem))
    chosen: list[int] = []
    for _ in range(k):
        if chosen:
            scores.add(chosen[-1])
        estimates = scores.estimates()[free]
        close = free[estimates >= estimates.max() - SHORTLIST * abs(estimates.max())]
        pick = int(close[first_best(scores.exact(close))] if len(close) > 1 else close[0])
        if criterion == "eigenvalue":
            pick = _least_eigenvalue(problem, scores.bound, pick, free[np.argsort(-estimates, kind="stable")])
        chosen.append(pick)
        free = free[free != pick]
    return chosen


class Scores:
    """Every candidate's gain, from the r × r matrices M = F C Fᵀ and N = F C Lᵀ L C Fᵀ.

    F is the candidate's factor, L the prior's root and C the bound on u. The gain is Tr (I + M)⁻¹ N, or
    log det (I + M). A pick changes C by rank r, so M and N follow in O(r² d) for each candidate.
    """

    def __init__(self, problem: Problem, criterion: Criterion) -> None:
        self.factors = problem.factors
        self.criterion = criterion
        self.bound = Bound.prior(problem)
        n, rank, _ = self.factors.shape
        self.m, self.n = np.empty((2, n, rank, rank))
        self._start_afresh()

    def estimates(self) -> Floats:
        rank = self.m.shape[1]
        if rank == 1:
            m, n = self.m.ravel(), self.n.ravel()
            return n / (1 + m) if self.criterion == "trace" else np.log1p(m)
        if self.m.max() > LARGEST_GRAM:
            return self.exact(np.arange(len(self.m)))
        return np.concatenate([self._solve(block) for block in blocks(len(self.m), rank * rank)])

    def exact(self, candidates: Integers) -> Floats:
        parts = blocks(len(candidates), self.factors[0].size)
        return np.concatenate([self.bound.gain(self.factors[candidates[p]], self.criterion) for p in parts])

    def add(self, pick: int) -> None:
        before, rows = self.bound, self.factors[pick]
        self.bound = before.after(rows)
        rank, d = rows.shape
        shrinkage = np.square(self.bound.triangle @ self.fresh_whitener).sum() - d
        if 4 * rank > d or shrinkage > MOST_SHRINKAGE:
            self._start_afresh()
            return
        # C loses V Vᵀ. With P = F V and Q = F (C − ½ V Vᵀ) LᵀL V, M loses P Pᵀ and N loses P Qᵀ + Q Pᵀ.
        lost = lost_directions(rows @ before.whitener)
        v, seen = before.whitener @ lost, before.spread @ lost
        w = before.whitener @ (before.spread.T @ seen) - v @ (seen.T @ seen) / 2
        p, q = np.split(_times(self.factors, np.hstack([v, w])), 2, axis=2)
        self.m -= _gram(p, p)
        cross = _gram(p, q)
        self.n -= cross + cross.mT

    def _start_afresh(self) -> None:
        self.fresh_whitener = self.bound.whitener
        for block in blocks(len(self.m), self.factors[0].size):
            white = _times(self.factors[block], self.bound.whitener)
            self.m[block] = _gram(white, white)
            if self.criterion == "trace":
                seen = _times(white, self.bound.spread.T)
                self.n[block] = _gram(seen, seen)
            else:
                self.n[block] = 0.0

    def _solve(self, block: slice) -> Floats:
        m, n = self.m[block], self.n[block]
        if m.shape[1] == 2:  # localisation and complex phase retrieval; LAPACK's calls would dwarf the work
            a, b, c = m[:, 0, 0], m[:, 0, 1], m[:, 1, 1]
            excess = a + c + (a * c - b * b)  # det (I + M) − 1
            if self.criterion == "logdet":
                return np.asarray(np.log1p(excess))
            return np.asarray(
                ((1 + c) * n[:, 0, 0] - 2 * b * n[:, 0, 1] + (1 + a) * n[:, 1, 1]) / (1 + excess)
            )
        total = m + np.eye(m.shape[1])
        if self.criterion == "logdet":
            return np.asarray(np.linalg.slogdet(total).logabsdet)
        return np.asarray(np.linalg.trace(np.linalg.solve(total, n)))


def _least_eigenvalue(problem: Problem, bound: Bound, pick: int, rivals: Integers) -> int:
    """The candidate that leaves the least λ_max(B). Ties go to `pick`, then to the earliest rival.

    On the axes of B, whose variances are s², a candidate gets below t exactly when D + WᵀW is positive
    definite, with D = I − s²/t. By Haynsworth's inertia formula, that is when the r × r matrix I + W D⁻¹ Wᵀ
    has as many negative eigenvalues as D. So a few exact values rule out all the others.
    """
    _, deviations, axes = np.linalg.svd(bound.spread)
    rank, d = problem.factors.shape[1:]
    white = _times(problem.factors, bound.whitener @ axes.T)
    least = float(bound.after(problem.factors[pick]).size("eigenvalue"))
    while len(rivals):
        diagonal = 1 - deviations**2 / (least * (1 - TIE))
        negative = np.count_nonzero(diagonal < 0)
        if negative > rank:
            break
        if diagonal.all():
            kept = white[rivals]
            test = np.eye(rank) + _gram(kept / diagonal, kept)
            # Rounding may not rule a rival out; the exact value below decides.
            doubt = TIE * np.einsum("nrd,nrd,d->n", kept, kept, 1 / np.abs(diagonal))
            rivals = rivals[(np.linalg.eigvalsh(test) < doubt[:, None]).sum(axis=1) >= negative]
        batch, rivals = np.split(rivals, [max(4, 2**12 // d**2)])
        if len(batch):
            sizes = bound.after(problem.factors[batch]).size("eigenvalue")
            best = first_best(-sizes)
            if sizes[best] < least * (1 - TIE):
                pick, least = int(batch[best]), float(sizes[best])
    return pick


def _times(factors: Floats, matrix: Floats) -> Floats:
    """factors @ matrix as one large product, which is many times quicker than n small ones."""
    return (factors.reshape(-1, len(matrix)) @ matrix).reshape(*factors.shape[:2], -1)


def _gram(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("nik,njk->nij", left, right)) if left.shape[1] <= 2 else left @ right.mT
