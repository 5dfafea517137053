"""The measures that every sweep has: a run in one line, and how each is summed up over seeds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from emulator.jobs.sweep.statistics import STATISTICS, Estimate
from emulator.jobs.sweep.trial import Trial
from emulator.results.statements import is_live

Row = dict[str, Any]  # a measure is None where it does not apply, and infinite if the run never got there


class Column(NamedTuple):
    title: str
    statistic: str  # a key of STATISTICS
    never: str = "infinite"  # what is said of a setting whose value is so

    def estimate(self, values: Sequence[Any]) -> Estimate:
        if None in values:
            return Estimate(math.nan)
        return STATISTICS[self.statistic](np.array(values, float))


COLUMNS = {
    "error": Column("Error (m)", "mean", "no estimate"),
    "worst_error": Column("Worst sensor's error (m)", "mean", "no estimate"),
    "error_median": Column("Median error of a window (m)", "mean", "no estimate"),
    "error_90": Column("Error that 90% of windows are within (m)", "mean", "no estimate"),
    "coverage": Column("Windows whose region holds the truth", "share"),
    "window_bytes": Column("Bytes a window", "median", "no answer"),
    "correct": Column("Sensors that are right", "share"),
    "answered": Column("Sensors that answer", "share"),
    "agreement": Column("Sensors that agree", "share"),
    "confirmed": Column("Runs confirmed", "share"),
    "decided": Column("Runs decided", "share"),
    "decided_round": Column("Rounds to decide", "median", "undecided"),
    "decided_bytes": Column("Bytes to decide", "median", "undecided"),
    "last_round": Column("Rounds in all", "median"),
    "bytes": Column("Bytes in all", "median"),
    "messages": Column("Messages in all", "median"),
    "state_bytes": Column("Largest state (bytes)", "median"),
    "packets": Column("Packets in all", "median"),
    "lifetime_days": Column("Days to the first flat battery", "median", "no end"),
    "seconds": Column("Seconds a run", "median"),
}


# Of a row's other columns, and of the log's.
OTHER_NAMES = (
    *("case", "loss", "rounds", "seed", "finding", "hypothesis", "label", "x", "y", "probability"),
    *("unsettled", "rejected", "warnings", "run", "notes", "trace"),
)


def row_of(trial: Trial) -> Row:
    """A sensor that has no answer counts as wrong, and as the worst, and adds nothing to the mean error."""
    result, agents = trial.run.result, trial.run.result["agents"].values()
    estimate, source, radio = result["estimate"], result["source"], result.get("radio")
    decided = result["decided"] or dict.fromkeys(("round", "bytes"), source and math.inf)
    honest = [agent for agent, is_honest in zip(agents, trial.honest, strict=True) if is_honest]
    judged = [agent for agent in honest if is_live(agent)]
    errors = [agent["error"] for agent in judged if agent["error"] is not None]
    mean, worst = sum(errors) / len(errors) if errors else math.inf, max(errors, default=math.inf)
    in_metres, count = trial.has_metres, max(len(judged), 1)
    return {
        "finding": result["finding"],
        "hypothesis": estimate["hypothesis"],
        "label": estimate.get("label"),
        "x": estimate.get("x"),
        "y": estimate.get("y"),
        "probability": estimate["probability"],
        "confirmed": estimate["confirmed"],
        "error": mean if in_metres else None,
        "worst_error": (worst if len(errors) == count else math.inf) if in_metres else None,
        "correct": source and sum(bool(agent["correct"]) for agent in judged) / count,
        "answered": sum(agent["estimate"] is not None for agent in judged) / count,
        "agreement": result["agreement"],
        "decided": source and bool(result["decided"]),
        "decided_round": decided["round"],
        "decided_bytes": decided["bytes"],
        "last_round": result["rounds"],
        "bytes": result["bytes"],
        "messages": sum(agent["messages_sent"] for agent in agents),
        "state_bytes": max(agent["state_bytes"] for agent in agents),
        "packets": radio and radio["packets"],
        "lifetime_days": radio and (math.inf if radio["lifetime_days"] is None else radio["lifetime_days"]),
        "unsettled": not result["settled"],
        "rejected": sum(agent["messages_rejected"] for agent in agents),
        "warnings": len(result["warnings"]),
    } | _of_track(result, in_metres)


def _of_track(result: dict[str, Any], in_metres: bool) -> Row:
    """The last answer says little about a track, so under [motion] `error` is the mean over the windows."""
    if not (track := result.get("track")):
        return dict.fromkeys(("error_median", "error_90", "coverage", "window_bytes"))
    errors = {"error": "error_mean", "error_median": "error_median", "error_90": "error_90"}
    unscored = math.inf if in_metres else None
    return {
        **{column: track[key] if track["scored"] else unscored for column, key in errors.items()},
        "worst_error": None,
        "coverage": track["coverage"],
        "window_bytes": result["bytes"] / track["answered"] if track["answered"] else math.inf,
    }
