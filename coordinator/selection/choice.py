"""Choose k observations, and say how good the choice is."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from agents.errors import InputError
from coordinator.selection.bound import Bound, Criterion
from coordinator.selection.greedy import greedy
from coordinator.selection.problem import Observations, triangular
from coordinator.selection.subsets import exact_constant, exhaustive, is_small, trace_constant_bound
from coordinator.selection.threads import one_thread

Method = Literal["greedy", "linearised", "random", "exhaustive"]


@dataclass(frozen=True)
class Selection:
    """Whatever the method, every figure is of the Van Trees bound B_S, so methods can be compared."""

    selected: list[int]  # in order of choice
    bound: float  # Tr B_S
    criterion: Criterion
    method: Method
    value: float  # Tr B_S, log det B_S or λ_max(B_S)
    gains: list[float]  # how far each pick lowered `value`
    share_of_all: float  # the sum of the gains, over what all n candidates would give
    constant: float | None  # the weak-submodularity constant α; None if it is infinite or unknown
    constant_is: Literal["exact", "upper bound", "infinite", "unknown"]
    guarantee: float | None  # the share of the best set's gain that the method is sure to reach
    note: str  # the guarantee, or the lack of one, in words


@one_thread()
def select(
    problem: Observations,
    k: int,
    *,
    criterion: Criterion = "trace",
    method: Method = "greedy",
    guess: ArrayLike | None = None,
    seed: int = 0,
) -> Selection:
    """Choose k of the problem's observations. `guess` is for "linearised" and `seed` for "random"."""
    selected = select_indices(problem, k, criterion=criterion, method=method, guess=guess, seed=seed)
    bound = prior = Bound.prior(problem)
    gains = []
    for pick in selected:
        gains.append(float(bound.gain(problem.factors[pick], criterion)))
        bound = bound.after(problem.factors[pick])
    everything = triangular(problem.factors.reshape(-1, len(problem.root)))
    most = float(prior.gain(everything, criterion))

    constant: float | None = None
    constant_is: Literal["exact", "upper bound", "infinite", "unknown"] = "unknown"
    if criterion == "logdet":
        constant, constant_is = 1.0, "exact"
    elif is_small(problem):
        exact = exact_constant(problem, criterion)
        constant, constant_is = (exact, "exact") if math.isfinite(exact) else (None, "infinite")
    elif criterion == "trace":
        constant, constant_is = trace_constant_bound(prior.after(everything)), "upper bound"
    guarantee, note = _guarantee(method, constant, constant_is)
    return Selection(
        selected=selected,
        bound=float(bound.size("trace")),
        criterion=criterion,
        method=method,
        value=float(bound.size(criterion)),
        gains=gains,
        share_of_all=min(sum(gains) / most, 1.0) if most else 1.0,
        constant=constant,
        constant_is=constant_is,
        guarantee=guarantee,
        note=note,
    )


@one_thread()
def select_indices(
    problem: Observations,
    k: int,
    *,
    criterion: Criterion = "trace",
    method: Method = "greedy",
    guess: ArrayLike | None = None,
    seed: int = 0,
) -> list[int]:
    """The picks of `select` alone."""
    n = len(problem)
    if not isinstance(k, Integral) or not 1 <= k <= n:
        raise InputError(f"K is {k}, and there are {n} candidates. Make K a whole number from 1 to {n}.")
    for name, given, known in ("criterion", criterion, Criterion), ("method", method, Method):
        if given not in get_args(known):
            raise InputError(f"There is no {name} '{given}'. Choose from {', '.join(get_args(known))}.")
    if guess is not None and method != "linearised":
        raise InputError(f"The {method} method takes no guess. Leave it out, or use the linearised method.")
    if method == "random":
        if seed < 0:
            raise InputError(f"The seed is {seed}. Make it 0 or more.")
        return [int(pick) for pick in np.random.default_rng(seed).permutation(n)[:k]]
    if method == "exhaustive":
        return exhaustive(problem, k, criterion)
    return greedy(problem.linearised(guess) if method == "linearised" else problem, k, criterion)


def _guarantee(method: Method, constant: float | None, constant_is: str) -> tuple[float | None, str]:
    if method == "exhaustive":
        return 1.0, "Every set of this size was tried, so this one is the best."
    if method != "greedy":
        return None, f"No guarantee: the {method} method is a baseline."
    if constant_is == "infinite":
        return None, "No guarantee: a gain of zero can grow with the set, so the constant is infinite."
    if constant is None:
        return None, "No guarantee: the largest eigenvalue's constant has no bound, and the problem is large."
    share = -math.expm1(-1 / constant)
    return (
        share,
        f"Greedy choice gains at least 1 - exp(-1/constant) = {share:.3g} of what the best set does.",
    )
