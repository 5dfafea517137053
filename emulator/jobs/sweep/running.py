"""A sweep from start to finish: check every run, plan each problem once, run, and write the results."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from agents.errors import InputError, RunError
from agents.wording import shown
from coordinator.assignment import Assignment
from emulator.engines.interrupts import Interruption
from emulator.jobs.run import sensor_sources
from emulator.jobs.sweep import tasks
from emulator.jobs.sweep.cells import spelled
from emulator.jobs.sweep.cluster import cluster_workers
from emulator.jobs.sweep.description import Description
from emulator.jobs.sweep.grid import Grid, expand
from emulator.jobs.sweep.logbook import Logbook
from emulator.jobs.sweep.results import Sweep, gather
from emulator.jobs.sweep.sites import Parcel
from emulator.jobs.sweep.workers import Task, Workers, core_count, local_workers
from emulator.views.progress import ShowCount
from emulator.views.report.comparison import flattened

RECORDED = "The readings are recorded, so seeds change only random faults, and the intervals cover no more."
OUTDATED = "The folder's earlier runs were scored in another way, so all were run again. They are kept in {}."

Stamps = dict[Path, tuple[int, int]]


def run_sweep(
    description: Description,
    *,
    engine: str = "inline",
    out: Path | None = None,
    keep: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> Sweep:
    """Writes a folder at `out`, or with `keep` under runs/. A folder of this same sweep is resumed.

    Plug-ins must be loaded already. Ctrl-C and SIGTERM raise KeyboardInterrupt; finished runs are kept.
    """
    if engine not in ("inline", "processes"):
        raise InputError(f"There is no engine {shown(engine)}. Choose inline or processes.")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}. Make it 1 or more.")
    grid = expand(description)
    if cluster is not None and grid.local:
        raise InputError(f"A cluster cannot load {grid.local[0].__name__}. Put it in a file of its own.")
    if engine == "processes":
        sensor_sources(grid.local)

    interruption = Interruption()
    interruption.asked = True  # so the first signal stops at once: finished runs are on disk already
    with interruption.caught(), contextlib.closing(Logbook()) as logbook, ShowCount(progress) as bar:
        if out is not None:
            logbook.resume(out)
        if logbook.entries:
            logbook.require(grid.fingerprint(engine))
        stamps = _stamps([*grid.files(), *grid.plugins])
        with _workers(grid, len(grid) - len(logbook.entries), jobs, cluster, bar) as workers:
            sweeper = _Sweeper(grid, workers, logbook, bar, stamps)
            sweeper.prepare()
            if out is not None or keep:
                logbook.begin(out, description.name, grid.fingerprint(engine))
                bar.say(f"Writing {logbook.folder}. To resume after a stop, repeat with that as --out.")
            try:
                sweeper.run(engine)
            except KeyboardInterrupt as interrupt:
                if logbook.folder:
                    kept = f"{len(logbook.entries):,} of its {len(grid):,} runs are kept"
                    interrupt.add_note(f"{kept}. To resume, repeat it with --out {logbook.folder}")
                raise
        settings, notes = [cell.labels for cell in grid.cells], _notes(grid, logbook)
        finished = gather(
            settings,
            list(grid.seeds),
            logbook.entries,
            plot=grid.wanted.plot,
            columns=grid.wanted.columns,
            notes=notes,
            fixed=_fixed(grid),
            folder=logbook.folder,
        )
        if logbook.folder:
            bar.begin("Writing results")
            finished.write(logbook.folder)
    return finished


def _fixed(grid: Grid) -> dict[str, str]:
    documents = (
        cell.scenario.model_dump(by_alias=True, exclude_none=True, exclude={"seed"}) for cell in grid.cells
    )
    fixed = dict(flattened(next(documents)))
    for document in documents:
        own = dict(flattened(document))
        fixed = {key: value for key, value in fixed.items() if own.get(key) == value}
    return fixed


def _workers(
    grid: Grid, runs: int, jobs: int | None, cluster: str | None, bar: ShowCount
) -> contextlib.AbstractContextManager[Workers]:
    if cluster is not None and runs:
        return cluster_workers(cluster, Parcel(grid.files(), grid.plugins), jobs, bar.say)
    if grid.local:
        bar.say(f"Using one core, because {grid.local[0].__name__} is not in a file of its own.")
    return local_workers(0 if grid.local else min(jobs or core_count(), runs), grid.plugins)


class _Sweeper:
    def __init__(
        self, grid: Grid, workers: Workers, logbook: Logbook, bar: ShowCount, stamps: Stamps
    ) -> None:
        self.grid, self.workers, self.logbook, self.bar, self.stamps = grid, workers, logbook, bar, stamps
        self.pending = [run for run in range(len(grid)) if run not in logbook.entries]
        self.problems: dict[int, str] = {}  # of the runs that need a plan
        self.plans: dict[str, Assignment] = {}

    def prepare(self) -> None:
        """Check every run's input, and plan once for each setting, since a planner can refuse one too."""
        checks = deque(Task(run, tasks.check) for run in self.pending)
        self.problems = {task.run: found for task, found in self._each("Checking", checks) if found}
        firsts = {run % len(self.grid.cells): run for run in sorted(self.problems, reverse=True)}
        distinct = sorted({self.problems[run]: run for run in firsts.values()}.values())
        planning = deque(Task(run, tasks.make_plan) for run in distinct)
        self.plans = {self.problems[task.run]: made for task, made in self._each("Planning", planning)}

    def run(self, engine: str) -> None:
        """A new plan's runs go to the front of the queue, so that few plans are in memory at once."""
        wanted = self.grid.wanted
        queue: deque[Task] = deque()
        waiting: dict[str, list[int]] = defaultdict(list)
        for run in self.pending:
            problem = self.problems.get(run)
            if problem is None or problem in self.plans:
                queue.append(Task(run, tasks.measure, (problem and self.plans[problem], engine, wanted)))
                continue
            if problem not in waiting:
                queue.append(Task(run, tasks.make_plan))
            waiting[problem].append(run)
        if queue:
            self.bar.begin("Running", len(self.logbook.entries), len(self.grid))
        for task, outcome in self._complete(queue):
            if task.function is tasks.make_plan:
                sharing = waiting.pop(self.problems[task.run])
                queue.extendleft(
                    Task(run, tasks.measure, (outcome, engine, wanted)) for run in reversed(sharing)
                )
            else:
                self.logbook.add(task.run, outcome)
                self.bar.advance()

    def _each(self, title: str, queue: deque[Task]) -> Iterator[tuple[Task, Any]]:
        if queue:
            self.bar.begin(title, 0, len(queue))
        for done in self._complete(queue):
            yield done
            self.bar.advance()

    def _complete(self, queue: deque[Task]) -> Iterator[tuple[Task, Any]]:
        for task, outcome in self.workers.complete(queue, self.grid.scenario):
            for path, stamp in _stamps(list(self.stamps)).items():
                if stamp != self.stamps[path]:
                    raise RunError(f"{path} changed during the sweep. Restore it to resume, or start afresh.")
            if isinstance(outcome, InputError | RunError):
                raise type(outcome)(f"With {spelled(self.grid.labels(task.run))}: {outcome}")
            yield task, outcome


def _stamps(paths: Sequence[Path]) -> Stamps:
    stamps = dict.fromkeys(paths, (0, 0))
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps


def _notes(grid: Grid, logbook: Logbook) -> list[str]:
    notes = [note for _, entry in sorted(logbook.entries.items()) for note in entry.notes]
    if len(grid.seeds) > 1 and any(cell.scenario.readings for cell in grid.cells):
        notes.insert(0, RECORDED)
    if logbook.outdated:
        notes.insert(0, OUTDATED.format(logbook.outdated))
    return list(dict.fromkeys(notes))
