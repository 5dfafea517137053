"""The likely cause of a misfit."""

from agents.hypotheses import Grid
from agents.inference.accounts import Account, Asking, Inquirer
from agents.inference.answer import Answer
from agents.inference.polishing import polished

MOST_OF_IT = 0.7

CAUSES = {
    "noise": "Readings scatter far more widely than the model's noise. Raise model.sigma, or run `hypomesh "
    "calibrate`. The source may also be moving, or the log may mix several.",
    "background": "All sensors are off the background alike. Set model.background to their usual count.",
    "level": "The source's level is not the model's. Allow for that with model.sigma_shared.",
    "outside": "The best place is on the edge of the area, so the source may lie outside. Widen [area].",
    "sensor": "One sensor is at odds with the rest, who are too few to overrule it. Check its position and "
    "its readings.",
    "model": "The sensors miss every place by more than the model allows. Check their positions, and raise "
    "model.sigma_static or run `hypomesh calibrate`. There may also be more sources, or many faulty sensors.",
}


def cause_of(ask: Inquirer, account: Account, grid: Grid | None) -> Asking[str]:
    """Of an account that does not hold."""
    excluded = account.premise.excluded
    if not ask.model.sigma_shared:
        sources, moved = yield from polished(ask, account.sources, excluded, free_level=False)
        _, freed = yield from polished(ask, sources, excluded, free_level=True)
        if freed < (1 - MOST_OF_IT) * moved and not account.allows(moved):
            return "level"
    return plain_cause(account, grid)


def plain_cause(account: Account, grid: Grid | None) -> str:
    """One that takes no more questions to tell."""
    fit = account.fit
    if grid and on_edge(account.posterior.best, grid):
        return "outside"
    return "sensor" if fit.suspects and fit.suspects[0][1] > MOST_OF_IT * fit.misfit else "model"


def as_misfit(answer: Answer, account: Account, cause: str) -> Answer:
    worst = account.fit.suspects[0][0] if account.fit.suspects else -1
    return answer._replace(finding="misfit", sources=(), cause=cause, worst=worst, excess=account.excess)


def on_edge(cell: int, grid: Grid) -> bool:
    """A strip one or two cells wide is all edge on purpose, so only its ends count."""
    row, column = divmod(cell, grid.columns)
    return any(count > 2 and at in (0, count - 1) for at, count in ((row, grid.rows), (column, grid.columns)))
