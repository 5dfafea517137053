"""The master problem on HiGHS: one holder set for each hypothesis, from a pool that pricing enlarges.

maximise Σ_S value_S x_S,  where  Σ_{S of v} x_S = 1  for each hypothesis v
                           and    Σ_{S ∋ i} x_S ≤ room_i  for each sensor i
"""

import numpy as np

from agents.arrays import Flags, Floats, Integers
from coordinator.assignment.growth import grow, places_in_queue, values
from coordinator.assignment.highs import Programme
from coordinator.assignment.objective import Scorer
from coordinator.assignment.prices import Market

PRICINGS = 8
STARTS = 5  # sets grown for each hypothesis in each pricing
ENOUGH = 1e-3  # pricing stops when all that it offers is this share of the value
UNDECIDED = 48  # hypotheses in the final MILP
CHOICES = 12  # sets for each of them
NODES = 50


class Pool:
    """Distinct sets for the hypotheses in `rows`. A set's `owner` is a position in `rows`."""

    def __init__(self, scorer: Scorer, rows: Integers, least: Integers) -> None:
        self.scorer, self.rows, self.least = scorer, rows, least
        self.sensors = scorer.candidates.sensors[rows]
        self.owner = np.zeros(0, dtype=np.int64)
        self.member = np.zeros((0, scorer.candidates.width), dtype=bool)
        self.value = np.zeros(0)
        self.unit = 1.0  # HiGHS's tolerances suit values of about 1
        self._known: set[tuple[int, bytes]] = set()

    def add(self, owner: Integers, member: Flags) -> Integers:
        """Returns the numbers of the sets that were new."""
        new = []
        octets = np.packbits(member, axis=1)
        for at in np.flatnonzero(member.sum(axis=1) >= self.least[owner]).tolist():
            key = owner.item(at), octets[at].tobytes()
            if key not in self._known:
                self._known.add(key)
                new.append(at)
        if new:
            self.value = np.append(self.value, values(self.scorer, self.rows[owner[new]], member[new]))
            self.owner, self.member = np.append(self.owner, owner[new]), np.vstack([self.member, member[new]])
        return np.arange(len(self.owner) - len(new), len(self.owner))

    def profit(self, prices: Floats) -> Floats:
        profit: Floats = self.value - (prices[self.sensors[self.owner]] * self.member).sum(axis=1)
        return profit

    def offer(self, programme: Programme, sets: Integers, integer: bool = False) -> None:
        column, slot = np.nonzero(self.member[sets])
        columns = np.append(np.arange(len(sets)), column)
        rows = np.append(self.owner[sets], len(self.rows) + self.sensors[self.owner[sets[column]], slot])
        programme.add_columns(self.value[sets] / self.unit, np.inf, columns, rows, integer=integer)


def improve(scorer: Scorer, market: Market, rows: Integers, member: Flags, room: Integers) -> None:
    """Choose again for a window of `rows`, within the room that it has. `member` and `room` change in place.

    The window is every hypothesis if there are few, or else those to which rounding cost most.
    """
    candidates = scorer.candidates
    window = scorer.window if candidates.complete else UNDECIDED
    if len(rows) > window:
        costs = market.prices[candidates.sensors[rows]]
        saved = (costs * market.wanted[rows]).sum(axis=1) - (costs * member[rows]).sum(axis=1)
        loss = values(scorer, rows, market.wanted[rows]) - values(scorer, rows, member[rows]) - saved
        rows = np.sort(rows[np.argsort(-loss, kind="stable")[:window]])
    each = np.arange(len(rows))
    least = np.minimum(member[rows].sum(axis=1), 2 if scorer.objective.wants_pairs else 1)
    pool = Pool(scorer, rows, least)
    pool.add(each, member[rows])
    pool.add(each, market.wanted[rows])
    pool.unit = float(np.abs(pool.value).mean()) or 1.0
    available = room + candidates.load(rows, member[rows])

    chosen = _choose(pool, available, market.prices)
    if chosen is not None and pool.value[chosen].sum() > pool.value[each].sum():
        member[rows] = pool.member[chosen]
        room[:] = available - candidates.load(rows, member[rows])


def _choose(pool: Pool, room: Integers, prices: Floats) -> Integers | None:
    """Column generation, then a MILP over the hypotheses that the linear optimum leaves in most doubt."""
    count = len(pool.rows)
    random = np.random.default_rng(0)
    _price(pool, np.arange(count), prices, random)
    master = _programme(np.ones(count), room, presolve="off")
    columns = np.arange(len(pool.owner))
    pool.offer(master, columns)
    for number in range(PRICINGS):
        shares = master.solve()
        if shares is None:
            return None
        worth, prices = np.split(master.duals * pool.unit, [count])
        if number == PRICINGS - 1:
            break
        _price(pool, np.arange(count), prices, random)
        surplus = pool.profit(prices) - worth[pool.owner]
        better = np.flatnonzero((places_in_queue(pool.owner, surplus) == 0) & (surplus > 1e-6 * pool.unit))
        if surplus[better].sum() <= ENOUGH * abs(pool.value[columns] @ shares):
            break
        pool.offer(master, better)
        columns = np.append(columns, better)
    assert shares is not None

    first = np.flatnonzero(places_in_queue(pool.owner[columns], shares) == 0)
    first = first[pool.owner[columns[first]].argsort()]
    chosen, split = columns[first], shares[first] < 1 - 1e-6
    regret = worth[pool.owner] - pool.profit(prices)
    regret[chosen] = np.inf
    doubt = np.full(count, np.inf)
    np.minimum.at(doubt, pool.owner, regret)
    doubt[split] = -np.inf
    undecided = doubt.argsort(kind="stable")[: max(UNDECIDED, split.sum())]

    free = np.isin(np.arange(count), undecided)
    room = room - pool.scorer.candidates.load(pool.rows[~free], pool.member[chosen[~free]])
    _price(pool, undecided, prices, random, near_misses=True)
    shortlist = places_in_queue(pool.owner, pool.profit(prices)) < max(CHOICES, CHOICES * UNDECIDED // count)
    shortlist[:count] = True
    sets = np.flatnonzero(shortlist & free[pool.owner])
    final = _programme(free.astype(float), room, mip_max_nodes=NODES, mip_rel_gap=ENOUGH)
    pool.offer(final, sets, integer=True)
    picks = final.solve()
    if picks is None:
        return None
    picked = sets[picks > 0.5]
    chosen[pool.owner[picked]] = picked
    return chosen


def _price(
    pool: Pool, owners: Integers, prices: Floats, random: np.random.Generator, near_misses: bool = False
) -> None:
    """Add the most profitable sets that growth finds from some random slots."""
    width = pool.member.shape[1]
    starts = min(width, STARTS * len(pool.rows) // len(owners) if near_misses else STARTS)
    first = random.random((len(owners), width)).argsort(axis=1)[:, :starts].ravel()
    owners = np.repeat(owners, starts)
    chains = grow(pool.scorer, pool.rows[owners], prices[pool.sensors[owners]], first)
    sizes = chains.best_sizes(pool.least[owners])
    for change in (0, -1, 1) if near_misses else (0,):
        pool.add(owners, chains.prefix(sizes + change))


def _programme(cover: Floats, room: Integers, **options: object) -> Programme:
    lower, upper = np.append(cover, np.full(len(room), -np.inf)), np.append(cover, room.astype(float))
    return Programme(lower, upper, **options)
