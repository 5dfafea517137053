"""One sensor's part of a grid filter, the same under every exact rule."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from agents.arrays import Floats, Integers
from agents.inference import accounts
from agents.inference.accounts import Inquirer
from agents.inference.answer import Answer
from agents.inference.causes import as_misfit, plain_cause
from agents.inference.exclusion import without_liars
from agents.inference.holding import Scoreboard
from agents.inference.motion import Motion, predicted
from agents.inference.posterior import Posterior
from agents.inference.presence import JUMPS, OPEN_WINDOWS, UNHEARD, Presence
from agents.inference.term import Premise, Term, Trial
from agents.models import Model
from agents.protocol.bits import as_bits, from_bits, numbers_in, set_of
from agents.protocol.waves import Asking
from agents.protocol.windows import Window, Windows
from agents.rules.earshot import poll
from agents.rules.inquiry import inquire

if TYPE_CHECKING:
    from agents.rules.exact import ExactRule

FAR_AWAY = np.array([[1e12, 1e12, 0.0]])  # a source there leaves only the background
LIVE_WITHIN = 8.0  # nats of the best cell; a tile with nothing better is dropped
PLAINLY_FITS = 16.0  # a misfit of all sensors together, with which none would be left out
RELEARNING_EVERY = 3  # windows; once the level is roughly known, it changes too slowly for a wave in each


class Filter:
    """p_t(θ) ∝ Π_i p_i(z_it | θ) · ((1 − ε) Σ_θ′ K(θ | θ′) p_t−1(θ′) + ε / m)

    A sensor predicts for the tiles that it owns, from the last posterior on those and on their halo, which is
    as far as K reaches. How the halo and the likelihood come to it is the rule's business.
    """

    def __init__(self, rule: "ExactRule", windows: Windows, motion: Motion) -> None:
        assert rule.member.grid
        self.rule, self.windows, self.motion, self.grid = rule, windows, motion, rule.member.grid
        self.tiles, self.kernel = rule.member.tiles, motion.kernel(self.grid)
        self.posteriors: dict[int, Scoreboard] = {}  # of the last two windows, since one may be taken again
        self.presences: dict[int, Presence] = {}  # the same, at the root
        self.near: dict[int, int] = {}  # at the root, the tiles that the next window's prior reaches
        self.predicted = 0  # the tiles that it owns, of those searched in this window
        self.log_prior: Floats = np.empty(0)  # of their cells
        self.hearers = 0  # at the root, how many sensors may have readings in this window
        windows.forecast = self._forecast

    def with_halo(self, tiles: int) -> int:
        return self.tiles.around(tiles, self.motion.reach(self.grid))

    @property
    def previous(self) -> Scoreboard:
        earlier = [number for number in self.posteriors if number < self.windows.number]
        return self.posteriors[max(earlier)] if earlier else Scoreboard(0, 0)

    def remember(self, board: Scoreboard) -> None:
        number = self.windows.number
        self.posteriors = {number - 1: self.previous, number: board}

    @property
    def floor(self) -> float:
        """The prior of a hypothesis that the last posterior does not reach."""
        return max(self.windows.window.anywhere or JUMPS, 1e-30) / self.grid.count

    @property
    def highest_log_prior(self) -> float:
        """That of a source that was surely in a corner, where the kernel is scaled up most."""
        outwards = self.kernel[len(self.kernel) // 2 :]
        inside = outwards[: self.grid.columns].sum() * outwards[: self.grid.rows].sum()
        return math.log(outwards.max() ** 2 / inside + self.floor)

    def levelled(self, model: Model) -> Model:
        _, level, spread, _ = self.windows.window
        model = model.at_level(level) if level else model
        return (
            dataclasses.replace(model, sigma_shared=min(abs(spread), self.motion.level_spread))
            if spread
            else model
        )

    def predict(self, known: Scoreboard, tiles: int) -> Floats:
        self.predicted, owned = tiles, self.tiles.cells(numbers_in(tiles))
        ids, live = self.tiles.cells(numbers_in(known.tiles)), known.behind > -80
        masses, size = predicted(
            self.grid, self.kernel, ids[live], np.exp(known.behind[live].clip(max=0)), owned
        )
        self.log_prior = np.log(masses * (1 - self.floor * self.grid.count) + self.floor).astype(np.float32)
        self.rule.holding.working(size + known.behind.nbytes * (known is not self.previous))
        return self.log_prior

    def prior_of(self, tiles: Integers) -> Floats:
        """The logarithm, for the cells of some of the predicted tiles."""
        return self.log_prior[self.tiles.places(tiles, numbers_in(self.predicted))]

    def inquire(self) -> Asking:
        """At the root. Returns the window's answer and its log Z."""
        rule, number, everything = self.rule, self.windows.number, self.tiles.everything
        before = self._presence_before(number)
        self.presences = {number - 1: before, number: before.after(math.log(UNHEARD))}
        self.hearers, rule.scope = rule.tree.members.bit_count(), everything
        if rule.member.model.reach:
            self.hearers, rule.scope = yield from poll(rule, self.near.pop(number, everything))
            if not self.hearers and (self.presences[number].chance <= 0.5 or rule.scope == everything):
                return Answer(-1, 0.0, finding="none"), 0.0
        answered = yield from inquire(rule, self._judge(before))
        live = set_of(np.array(list(live_peaks(rule.peaks)), int))
        self.near = {number + 1: self.with_halo(live) or everything}
        return answered

    def _judge(self, before: Presence) -> accounts.Asking[Answer]:
        """As for a source that stands still, but of one source, and with no readings but this window's."""
        latest = self.rule.latest
        ask = Inquirer(self.levelled(self.rule.member.model))
        premise = Premise(from_bits(latest.excluded) if latest else 0)
        posterior, account = (yield from ask.search(premise)), None
        after, heard = self._weighed(before, premise, posterior)
        if premise.excluded or (
            heard and after.chance > 0.5 and self.rule.most_misfit(posterior) > PLAINLY_FITS
        ):
            account = yield from ask.account(premise)
            if premise.excluded or not account.is_clean:
                account = yield from without_liars(ask, account)
                yield from ask.close(account)
                premise, posterior = account.premise, account.posterior
                after, heard = self._weighed(before, premise, posterior)
        answer = Answer(posterior.best, posterior.probability, mean=posterior.mean, region=posterior.region)
        answer = answer._replace(finding="none", excluded=as_bits(premise.excluded))
        if after.chance > 0.5:
            if heard and self.motion.level_spread:
                after = yield from self._with_level(after, posterior, premise)
            answer = answer._replace(finding="source", sources=((posterior.best, after.level),))
            if account and not account.holds:
                answer = as_misfit(answer, account, plain_cause(account, self.grid))
        self.presences[self.windows.number] = after
        return answer

    def _weighed(self, before: Presence, premise: Premise, posterior: Posterior) -> tuple[Presence, bool]:
        """After the latest search, and whether that had any readings."""
        model, log_absent = self.rule.member.model, self.rule.absence(premise)
        heard = log_absent is not None
        if model.POISSON and not model.reach:
            return before.after(0.0 if log_absent is None else posterior.log_mass - log_absent), heard
        return before.after(math.inf if heard else math.log(UNHEARD)), heard

    def _with_level(
        self, after: Presence, posterior: Posterior, premise: Premise
    ) -> accounts.Asking[Presence]:
        after, multiplies = after._replace(seen=after.seen + 1), self.rule.member.model.POISSON
        if self.windows.window.spread:
            return after.shifted(posterior.level, multiplies)
        if after.seen % RELEARNING_EVERY:
            return after
        fit = yield Trial(posterior.point, 0.0, premise.excluded, detailed=True)
        return after.refined(fit, self.motion, multiplies)

    def _forecast(self, number: int) -> Window:
        before = self._presence_before(number)
        anywhere = before.anywhere if number and self.rule.latest else 1.0
        return Window(
            number, before.level, before.spread(self.motion), anywhere if anywhere > 1.001 * JUMPS else 0.0
        )

    def _presence_before(self, number: int) -> Presence:
        """A new root knows only what the last answer said."""
        if known := self.presences.get(number - 1):
            return known
        if latest := self.rule.latest:
            return Presence(1.0, latest.sources[0][1], OPEN_WINDOWS // 2) if latest.sources else Presence(0.0)
        return Presence()

    def kept(self) -> list[object]:
        return [self.log_prior, *(board.behind for board in self.posteriors.values())]


def live_peaks(peaks: dict[int, float]) -> dict[int, float]:
    least = max(peaks.values(), default=0.0) - LIVE_WITHIN
    return {tile: peak for tile, peak in peaks.items() if peak > least}


def cost_of_absence(term: Term, costs_at: Callable[[Floats], Floats]) -> float:
    """Only counts have a background, to weigh a source against."""
    if not term.model.POISSON:
        return 0.0
    least, *parabola = costs_at(FAR_AWAY)[:, 0].tolist()
    return float(least + parabola[1] * parabola[0] ** 2 / 2 if parabola else least)
