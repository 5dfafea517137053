"""Baselines in which every sensor holds all of Θ and pools its belief with its neighbours'."""

import math
from abc import abstractmethod
from collections.abc import Collection
from functools import lru_cache
from typing import Annotated, Any

import numpy as np

from agents.arrays import Floats
from agents.errors import MalformedMessage
from agents.inference.answer import Answer
from agents.inference.tally import normalised
from agents.membership import Membership
from agents.parameters import Within
from agents.rules.base import Rule

NEGLIGIBLE = -60.0  # a million terms this small add nothing to 1
FLOOR = np.array(NEGLIGIBLE)  # NumPy would convert a float in every call
SINGLE = np.dtype(np.float32)


class Pooling(Rule):
    """Sends a whole log-belief every round, in single precision."""

    def __init__(self, member: Membership) -> None:
        super().__init__(member)
        self.belief = normalised(member.log_prior)
        self.best = int(self.belief.argmax())
        self.inbox: dict[int, Floats] = {}

    def receive(self, neighbour: int, message: Any) -> None:
        # `is_floats`, written out: this runs for every message.
        is_vector = type(message) is np.ndarray and message.ndim == 1 and len(message) == len(self.held)
        if not (is_vector and (message.dtype is SINGLE or message.dtype.kind == "f")):
            raise MalformedMessage("not a belief")
        self.inbox[neighbour] = message

    def step(self, now: int) -> dict[int, Any]:
        belief = self.update()
        self.best = best = int(belief.argmax())
        belief = belief - belief[best, ...]
        belief[best] = NEGLIGIBLE
        has_rivals = belief.item(belief.argmax()) > NEGLIGIBLE
        belief[best] = 0.0
        if has_rivals:  # the exponential is slow where it underflows
            belief -= math.log(np.add.reduce(np.exp(np.maximum(belief, FLOOR))))
        self.belief = belief
        return dict.fromkeys(self.neighbours, self.shared().astype(SINGLE))

    @abstractmethod
    def update(self) -> Floats:
        """The next log-belief, up to a constant, as a new array."""

    def shared(self) -> Floats:
        return self.belief

    def log_belief(self) -> Floats:
        return self.belief

    def answer(self) -> Answer:
        log_probability = self.belief.item(self.best)
        return Answer(self.best, math.exp(log_probability)) if log_probability else _certain(self.best)


@lru_cache(maxsize=256)
def _certain(hypothesis: int) -> Answer:
    return Answer(hypothesis, 1.0)


class Averaging(Pooling):
    """With the scenario's weights A_ij. A silent neighbour's weight stays at home."""

    def __init__(self, member: Membership) -> None:
        super().__init__(member)
        self.weights = member.weights
        self.full_row = _row(self.weights.values())  # for a round in which all are heard, in order

    def gathered(self, own: Floats) -> tuple[Floats, Floats]:
        """A row of A, and the log-beliefs that it weighs. It empties the inbox."""
        inbox = self.inbox
        row = self.full_row if [*inbox] == [*self.weights] else _row([self.weights[j] for j in inbox])
        beliefs = np.array([own, *inbox.values()])
        inbox.clear()
        return row, beliefs

    def tables(self) -> list[Any]:
        return [self.neighbours, self.weights, self.full_row]


def _row(weights: Collection[float]) -> Floats:
    return np.array([max(1 - sum(weights), 0.0), *weights])


class Geometric(Averaging):
    """μ_i ∝ p_i(z | θ) Π_j μ_j^A_ij    (Nedić, Olshevsky and Uribe, 2017)"""

    name = "geometric"

    def update(self) -> Floats:
        weights, beliefs = self.gathered(self.belief)
        pooled: Floats = weights.dot(beliefs)
        pooled += self.likelihood.fresh()
        return pooled


class Linear(Averaging):
    """μ_i = A_ii Bayes(μ_i, z) + Σ_j A_ij μ_j    (Jadbabaie, Molavi, Sandroni and Tahbaz-Salehi, 2012)"""

    name = "linear"

    def update(self) -> Floats:
        weights, beliefs = self.gathered(normalised(self.belief + self.likelihood.fresh()))
        weights, beliefs = weights[weights > 0], beliefs[weights > 0]
        peak = beliefs.max(axis=0)
        pooled: Floats = peak + np.log(weights.dot(np.exp(beliefs - peak)))
        return pooled


class Adaptive(Averaging):
    """ψ_i ∝ μ_i^(1 − δ) p_i(z | θ)^δ, then μ_i ∝ Π_j ψ_j^A_ij    (Bordignon, Matta and Sayed, 2021)

    ψ takes a round to travel, so the paper's μ of round t is shown in round t + 1. Each round's readings are
    scored alone, and a round with none forgets nothing.
    """

    name = "adaptive"
    delta: Annotated[float, Within(above=0, most=1)] = 0.1

    def __init__(self, member: Membership) -> None:
        super().__init__(member)
        self.adapted = self.belief  # log ψ

    def update(self) -> Floats:
        weights, beliefs = self.gathered(self.adapted)
        pooled: Floats = weights.dot(beliefs)
        return pooled

    def shared(self) -> Floats:
        likelihood, self.adapted = self.likelihood, self.belief
        if likelihood.sums.count:
            self.adapted = normalised((1 - self.delta) * self.belief + self.delta * likelihood.total())
            likelihood.sums = likelihood.model.new_sums()
        return self.adapted
