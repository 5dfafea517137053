"""DISROPT's consensus on a given graph. Run under mpirun, by a Python that has DISROPT installed."""

import json
import sys
import time

import numpy as np
from disropt.agents import Agent
from disropt.algorithms import Consensus
from mpi4py import MPI

neighbours, floats, rounds = json.loads(sys.argv[1])
rank = MPI.COMM_WORLD.Get_rank()
mine = neighbours[rank]
weights = {j: 1 / (1 + max(len(mine), len(neighbours[j]))) for j in mine}
agent = Agent(in_neighbors=mine, out_neighbors=mine, in_weights=weights)
consensus = Consensus(agent, np.random.default_rng(rank).random((floats, 1)))
MPI.COMM_WORLD.Barrier()
began = time.perf_counter()
consensus.run(iterations=rounds)
MPI.COMM_WORLD.Barrier()
seconds = time.perf_counter() - began
with open("/proc/self/smaps_rollup") as memory:  # noqa: PTH123
    pss = MPI.COMM_WORLD.gather(
        next(1024 * int(line.split()[1]) for line in memory if line.startswith("Pss:"))
    )
if rank == 0:
    print(json.dumps({"seconds": seconds, "pss": float(np.median(pss))}))
