"""The floor: forked processes that pass one frame to each neighbour a round, and compute nothing."""

import gc
import json
import multiprocessing
import statistics
import sys
import tempfile
import time

import numpy as np
import psutil
import zmq


def node(folder, index, neighbours, floats, rounds, barrier, results):
    context = zmq.Context()
    inlet = context.socket(zmq.PULL)
    inlet.bind(f"ipc://{folder}/{index}")
    barrier.wait()
    outlets = [context.socket(zmq.PUSH) for _ in neighbours]
    for outlet, j in zip(outlets, neighbours, strict=True):
        outlet.connect(f"ipc://{folder}/{j}")
    payload = np.zeros(floats, np.float32).tobytes()
    counts = [0, 0]  # frames of even and odd rounds; a neighbour is at most one round ahead
    for now in range(-1, rounds):
        if now == 0:
            barrier.wait()
            began = time.perf_counter()
        frame = bytes([now % 2]) + payload
        for outlet in outlets:
            outlet.send(frame)
        while counts[now % 2] < len(outlets):
            counts[inlet.recv()[0]] += 1
        counts[now % 2] = 0
    barrier.wait()
    results.put((time.perf_counter() - began, psutil.Process().memory_full_info().uss))
    barrier.wait()


def main():
    neighbours, floats, rounds = json.loads(sys.argv[1])
    fork = multiprocessing.get_context("fork")
    barrier, results = fork.Barrier(len(neighbours)), fork.SimpleQueue()
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        for index, mine in enumerate(neighbours):
            fork.Process(target=node, args=(folder, index, mine, floats, rounds, barrier, results)).start()
        seconds, memory = zip(*(results.get() for _ in neighbours), strict=True)
    print(json.dumps({"seconds": max(seconds), "uss": statistics.median(memory)}))


if __name__ == "__main__":
    main()
