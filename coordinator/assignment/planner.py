"""From a problem to a checked assignment."""

from dataclasses import replace

from agents.errors import InputError, RunError
from coordinator.assignment.information import Information
from coordinator.assignment.objective import Objective
from coordinator.assignment.problem import Assignment, Problem, Progress
from coordinator.assignment.verify import check
from coordinator.threads import one_thread

MOST_MEMBERSHIPS = 50_000_000


def assign(
    problem: Problem,
    objective: str = Information.name,
    solver: str = "auto",
    time_limit: float = 60.0,
    progress: Progress = lambda done: None,
) -> Assignment:
    """Choose the holders of every hypothesis. Only the solver `milp` looks at `time_limit`, in seconds."""
    # Most rules need no plan, and so no solver.
    from coordinator.assignment.compact import solve_compact
    from coordinator.assignment.decomposition import decompose

    if solver not in ("auto", "milp"):
        raise InputError(f"There is no solver '{solver}'. Choose from auto, milp.")
    goal = Objective.named(objective)(problem)
    _require_fitting_capacity(goal)
    with one_thread():
        assignment = decompose(goal, progress) if solver == "auto" else solve_compact(goal, time_limit)
    try:
        check(problem, assignment)
    except InputError as error:
        raise RunError(
            f"The solver '{solver}' made an invalid assignment, which is a bug. {error}"
        ) from error
    with one_thread():
        value = goal.total(assignment)
    # HiGHS proves its bound to a tolerance, so at the optimum it can be a hair under the value.
    bound = None if assignment.bound is None else max(assignment.bound, value)
    return replace(assignment, value=value, bound=bound)


def value_of(problem: Problem, assignment: Assignment, objective: str = Information.name) -> float:
    """What a valid assignment is worth."""
    with one_thread():
        return Objective.named(objective)(problem).total(assignment)


def mps(problem: Problem, objective: str) -> bytes:
    """The programme that the solver `milp` would solve, as an MPS file."""
    from coordinator.assignment.compact import compact_mps

    return compact_mps(Objective.named(objective)(problem))


def _require_fitting_capacity(objective: Objective) -> None:
    problem = objective.problem
    n, m, total = len(problem.models), len(problem.hypotheses), int(problem.room.sum())
    if total < m:
        raise InputError(
            f"The sensors can hold {total:,} of the {m:,} hypotheses. "
            f"Raise assignment.capacity to {-(-m // n):,} or more."
        )
    if objective.fills_capacity and total > MOST_MEMBERSHIPS:
        raise InputError(
            f"The sensors would hold {total:,} hypotheses between them; the limit is {MOST_MEMBERSHIPS:,}. "
            f"Lower assignment.capacity to {MOST_MEMBERSHIPS // n:,} or less; "
            f"{-(-10 * m // n):,} gives each hypothesis ten holders."
        )
