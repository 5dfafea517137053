"""From a snapshot to a finding. The same questions are asked of one sink's terms and of a whole network."""

import math
from typing import Protocol

from agents.hypotheses import Grid
from agents.inference.accounts import Account, Asking, Inquirer
from agents.inference.answer import Answer, Finding
from agents.inference.causes import as_misfit, cause_of
from agents.inference.exclusion import without_liars
from agents.inference.several import corroborated, is_one_of_another_strength, with_another_source
from agents.inference.term import Premise
from agents.models import Model
from agents.protocol.bits import as_bits, from_bits

MOST_SOURCES = 3
CLEARLY_APART = 1.25  # radii of 95% regions; two estimates of one place are farther apart once in a hundred

Inquiry = Asking[Answer]


class Setting(Protocol):
    """What `judge` needs of a `Membership`."""

    @property
    def model(self) -> Model: ...
    @property
    def grid(self) -> Grid | None: ...
    @property
    def cell(self) -> float: ...


def judge(member: Setting, previous: Answer | None, changed_at: int) -> Inquiry:
    """The posterior that goes with the answer is that of the last `Premise` asked. The caller stamps it.

    `previous` is this sensor's last answer. `changed_at` is the round of the change in some sensor's readings
    that began this series of snapshots, or 0. A clean snapshot takes one search and one trial.
    """
    ask = Inquirer(member.model)
    account = yield from ask.account(Premise(from_bits(previous.excluded) if previous else 0))
    if not account.fit.heard:
        account = yield from ask.account(Premise())
    if not account.fit.heard:
        return Answer(-1, 0.0, finding="unknown")
    account, finding, cause = yield from _explained(ask, account, member.grid)
    yield from ask.close(account)
    posterior, excluded = account.posterior, account.premise.excluded
    levels = [level for _, level in account.sources]
    sources = tuple(zip((posterior.best, *account.other_cells), levels, strict=True))
    answer = Answer(
        posterior.best,
        posterior.probability,
        finding=finding,
        mean=posterior.mean,
        region=posterior.region,
        sources=sources if finding in ("source", "several") else (),
        excluded=as_bits(excluded),
    )
    if finding == "misfit":
        answer = as_misfit(answer, account, cause)
    moved = changed_at and _has_moved(previous, answer, member.cell)
    return answer._replace(moved_at=changed_at if moved else previous.moved_at if previous else 0)


def _explained(ask: Inquirer, first: Account, grid: Grid | None) -> Asking[tuple[Account, Finding, str]]:
    if not ask.model.law_is_known:
        return first, "source", ""
    account = yield from _best_account(ask, first)
    if ask.model.POISSON and not ask.model.sigma_shared and (account.other_cells or account.premise.excluded):
        plain = yield from ask.excluding(first, 0)
        if (yield from is_one_of_another_strength(ask, plain, account)):
            return plain, "misfit", "level"
    return account, *(yield from _finding(ask, account, grid))


def _best_account(ask: Inquirer, first: Account) -> Asking[Account]:
    if not first.premise.excluded and _is_silent(ask, first) and first.allows(first.fit.silence):
        return first
    several = None
    # A sensor that was left out before may be the first to have seen another source.
    if ask.model.POISSON and (first.premise.excluded or _may_hide_more(first)):
        several = yield from _with_more_sources(ask, (yield from ask.excluding(first, 0)))
        if several and several.is_clean:
            return (yield from corroborated(ask, several))
    if first.premise.excluded or not first.is_clean:
        first = yield from without_liars(ask, first)
    return several if several and several.cost < first.cost else first


def _with_more_sources(ask: Inquirer, account: Account) -> Asking[Account | None]:
    """The best account with two sources or more that holds, if there is one."""
    held = []
    while (
        len(account.sources) < MOST_SOURCES and account.freedom > account.unknowns and _may_hide_more(account)
    ):
        fewer, account = account, (yield from with_another_source(ask, account))
        if account.cost >= fewer.cost:
            break
        held.append(account)
    if held and not held[-1].is_clean:
        held.append((yield from without_liars(ask, held[0])))
    return min((each for each in held if each.holds), key=lambda each: each.cost, default=None)


def _may_hide_more(account: Account) -> bool:
    """Whether there is misfit enough to pay for another source."""
    freedom = max(account.freedom, 0)
    spare = max(account.source_cost, 3 * math.sqrt(2 * freedom))
    return not account.is_clean or account.fit.misfit > freedom + spare


def _is_silent(ask: Inquirer, account: Account) -> bool:
    return ask.model.POISSON and account.fit.silence < account.fit.misfit + account.source_cost


def _finding(ask: Inquirer, account: Account, grid: Grid | None) -> Asking[tuple[Finding, str]]:
    fit = account.fit
    if _is_silent(ask, account):
        return ("none", "") if account.allows(fit.silence) else ("misfit", "background")
    if fit.leverage and account.freedom > 1:
        rescaled = fit.silence - fit.rise**2 / fit.leverage  # no source, and the best common background
        if rescaled < fit.misfit and account.allows(rescaled):
            return "misfit", "background"
    if 2 * fit.noisy > fit.heard:
        return "misfit", "noise"
    if not account.holds:
        return "misfit", (yield from cause_of(ask, account, grid))
    return "several" if account.other_cells else "source", ""


def _has_moved(before: Answer | None, after: Answer, cell: float) -> bool:
    """Whether a change in some sensor's readings was the source's doing, and not that sensor's own."""
    if after.finding == "misfit" or after.mean is None:
        return False
    if before is None or before.mean is None or before.finding == "misfit":
        return not after.excluded
    if len(before.sources) != len(after.sources) or not after.sources:
        return len(before.sources) != len(after.sources)
    if not cell:
        return before.hypothesis != after.hypothesis and min(before.probability, after.probability) > 0.5
    radius = cell * math.sqrt((before.region + after.region) / math.pi)
    return math.dist(before.mean, after.mean) > CLEARLY_APART * radius + cell / 2
