"""Greedy choice. The trace is not submodular, so every candidate is scored again for each pick."""

import numpy as np

from agents.arrays import Floats
from coordinator.selection.bound import TIE, Bound, Criterion, first_best
from coordinator.selection.problem import Observations
from coordinator.selection.scores import LOW_RANK, LowRankScores, Scores

SHORTLIST = 1e-6  # estimates this close to the best, relatively, are scored exactly


def greedy(problem: Observations, k: int, criterion: Criterion) -> list[int]:
    """k times, the candidate of greatest gain. Ties go to the greater trace gain, or the lowest index."""
    kind = LowRankScores if problem.factors.shape[1] <= LOW_RANK else Scores
    scores = kind(problem, "logdet" if criterion == "logdet" else "trace")
    chosen: list[int] = []
    for _ in range(k):
        if chosen:
            scores.add(chosen[-1])
        estimates = scores.estimates()
        estimates[chosen] = -np.inf
        best = estimates.max()
        close = np.flatnonzero(estimates >= best - SHORTLIST * abs(best))
        pick = int(close[first_best(scores.exact(close))] if len(close) > 1 else close[0])
        if criterion == "eigenvalue":
            pick = _least_eigenvalue(problem, scores.bound, pick, estimates)
        chosen.append(pick)
    return chosen


def _least_eigenvalue(problem: Observations, bound: Bound, pick: int, trace_gains: Floats) -> int:
    """The free candidate that leaves the least λ_max(B), given `pick`, the best by trace.

    On the axes of B, whose variances are s², a candidate gets below t exactly when D + WᵀW is positive
    definite, with D = I − s²/t. By Haynsworth's inertia formula, that is when the r × r matrix I + W D⁻¹ Wᵀ
    has as many negative eigenvalues as D. So a few exact values rule out all the others.
    """
    _, rank, d = problem.factors.shape
    _, deviations, axes = np.linalg.svd(bound.spread)
    to_axes = bound.whitener @ axes.T
    along_longest = np.square(problem.factors.reshape(-1, d) @ to_axes[:, 0]).reshape(-1, rank) @ np.ones(
        rank
    )
    least = float(bound.after(problem.factors[pick]).size("eigenvalue"))
    rivals = np.flatnonzero(np.isfinite(trace_gains))
    while len(rivals):
        diagonal = 1 - deviations**2 / (least * (1 - TIE))
        negative = np.count_nonzero(diagonal < 0)
        if negative > rank:
            break
        rivals = rivals[along_longest[rivals] > -diagonal[0]]  # one entry of the matrix rules out most
        if diagonal.all():
            white = (problem.factors[rivals].reshape(-1, d) @ to_axes).reshape(-1, rank, d)
            test = np.eye(rank) + (white / diagonal) @ white.mT
            # Where rounding leaves a sign in doubt, the exact value below decides.
            doubt = TIE * (np.square(white) @ (1 / np.abs(diagonal))).sum(axis=1, keepdims=True)
            rivals = rivals[(np.linalg.eigvalsh(test) < doubt).sum(axis=1) >= negative]
        rivals = rivals[np.argsort(-trace_gains[rivals], kind="stable")]
        batch, rivals = np.split(rivals, [max(4, 2**12 // d**2, len(rivals) // 100)])
        if len(batch):
            sizes = bound.after(problem.factors[batch]).size("eigenvalue")
            best = first_best(-sizes)
            if sizes[best] < least * (1 - TIE):
                pick, least = int(batch[best]), float(sizes[best])
    return pick
