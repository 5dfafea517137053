"""The default rule against centralised Bayes, under many random fault schedules."""

import argparse
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.table import header, row
from tests import oracle
from tests.fields import SCHEDULES, random_field, run_field, with_faults, world_of


def trial(seed):
    settings, heard = with_faults(random_field(seed), SCHEDULES[seed % len(SCHEDULES)])
    run = run_field(settings)
    distance = oracle.total_variation(run.posterior, oracle.posterior(world_of(settings), heard))
    return seed, run.result["estimate"]["confirmed"], distance, run.result["rounds"] - settings["rounds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1000)
    count = parser.parse_args().schedules
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        trials = list(pool.map(trial, range(count), chunksize=10))
    header("Schedule", "Runs", "Confirmed", "Worst total variation", "Rounds to settle, median / most")
    for place, schedule in enumerate(SCHEDULES[:count]):
        _, confirmed, distances, rounds = zip(*trials[place :: len(SCHEDULES)], strict=True)
        row(
            schedule.__name__.replace("_", " "),
            len(rounds),
            sum(confirmed),
            f"{max(distances):.5f}",
            f"{statistics.median(rounds):.0f} / {max(rounds)}",
        )
    if failed := [seed for seed, confirmed, distance, _ in trials if not confirmed or distance > 0.01]:
        sys.exit(f"Failed seeds: {failed}")


if __name__ == "__main__":
    main()
