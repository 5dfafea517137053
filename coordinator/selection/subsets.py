"""What needs every subset: the true optimum, and the exact weak-submodularity constant."""

import itertools
import math

import numpy as np

from agents.errors import InputError
from coordinator.selection.bound import TIE, Bound, Criterion, first_best
from coordinator.selection.problem import BLOCK, Observations, blocks

SEARCH_WORK = 2e10  # in multiplications, roughly; either limit is a matter of seconds
CONSTANT_WORK = 1e9
CONSTANT_CANDIDATES = 12


def exhaustive(problem: Observations, k: int, criterion: Criterion) -> list[int]:
    """The best set of k, in rising order."""
    n, rank, d = problem.factors.shape
    rows = k * rank + d
    most = int(SEARCH_WORK / (10_000 + rows * (d * d + 100)))
    if math.comb(n, min(k, n - k, 64)) > max(most, 1):
        raise InputError(
            f"Choosing {k} of {n} has too many subsets for exhaustive search, which tries at most {most:,} "
            "of this size. Use the greedy method, or fewer candidates."
        )
    prior = Bound.prior(problem)
    subsets = itertools.combinations(range(n), k)
    sizes = []
    while batch := list(itertools.islice(subsets, max(BLOCK // (rows * d), 1))):
        sizes.append(prior.after(problem.factors[np.array(batch)].reshape(len(batch), -1, d)).size(criterion))
    best = first_best(-np.concatenate(sizes))
    return list(next(itertools.islice(itertools.combinations(range(n), k), best, None)))


def is_small(problem: Observations) -> bool:
    """Whether `exact_constant` is quick."""
    n, rank, d = problem.factors.shape
    return bool(n <= CONSTANT_CANDIDATES and 2**n * (d + n * rank) * d * d <= CONSTANT_WORK)


def exact_constant(problem: Observations, criterion: Criterion) -> float:
    """α = max of gain(j | T) / gain(j | S) over S ⊆ T and j ∉ T. It is infinite if a zero gain can grow."""
    n, _, d = problem.factors.shape
    members = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    gains = np.zeros((2**n, n))
    for block in blocks(2**n, problem.factors.size + d * d):
        rows = members[block, :, None, None] * problem.factors
        bounds = Bound.prior(problem).after(rows.reshape(len(rows), -1, d))
        for j in range(n):
            gains[block, j] = bounds.gain(problem.factors[j], criterion)
    gains[members] = 0.0
    least = gains.copy()  # over the subsets of each set, one member at a time
    for j in range(n):
        halves = least.reshape(-1, 2, 2**j, n)
        np.minimum(halves[:, 0], halves[:, 1], out=halves[:, 1])
    grown = gains > least * (1 + TIE)
    with np.errstate(divide="ignore"):
        return float((gains[grown] / least[grown]).max(initial=1.0))


def trace_constant_bound(everything: Bound) -> float:
    """α ≤ λ_max(Σ) / λ_min(B_all), for the trace, given B_all.

    With I_j = U Uᵀ and M = Uᵀ B U, the gain is Tr (I + M)⁻¹ Uᵀ B² U. That lies between λ_min(B) and λ_max(B)
    times Tr (I + M)⁻¹ M, which only falls as the set grows. This bound is not from Hashemi et al.
    """
    information_root = np.linalg.solve(everything.root.T, everything.triangle.T)
    return max(float(np.linalg.norm(everything.root, 2) * np.linalg.norm(information_root, 2)) ** 2, 1.0)
