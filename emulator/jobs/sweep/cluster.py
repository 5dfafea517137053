"""A Dask cluster as a sweep's workers. Dask gives the tasks of a worker that dies to the others."""

import contextlib
import logging
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from agents.errors import InputError, RunError
from emulator.jobs.sweep.sites import Parcel
from emulator.jobs.sweep.workers import KILLS_WORKERS, Workers

CONNECT_SECONDS = 10
LEAST_WIDTH = 256  # so that a cluster which grows with demand sees some


@contextlib.contextmanager
def cluster_workers(
    address: str, parcel: Parcel, jobs: int | None, say: Callable[[str], None]
) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A cluster needs Dask. Install it with: pip install 'dask[distributed]'") from None

    def explain(error: BaseException) -> RunError:
        if isinstance(error, KilledWorker):
            return RunError(KILLS_WORKERS)
        if isinstance(error, CancelledError) or client.status != "running":
            return RunError(f"The cluster at {address} has gone, or has cancelled the work.")
        return RunError(
            f"The cluster failed with {error!r}. Its scheduler and workers need this version of Hypomesh."
        )

    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call, unused-ignore]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give its address, as in tcp://head:8786."
        ) from None
    with contextlib.ExitStack() as stack:
        log = logging.getLogger("distributed.client")  # which tells of a lost scheduler in three tracebacks
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        stack.callback(client.close)
        threads = client.nthreads()
        if not threads:
            say("The cluster has no workers yet. Waiting for one.")
        elif max(threads.values()) > 1:
            say("A worker does one run at a time. To use all cores: dask worker --nworkers N --nthreads 1")
        # As the result of a task, the scheduler can send it again when workers die, and drops it when we go.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(_same, parcel, key=f"parcel-{uuid.uuid4().hex}")
        width = jobs or max(2 * len(threads), LEAST_WIDTH)
        yield Workers(client.get_executor(pure=False), sent, width, explain)


def _same(parcel: Parcel) -> Parcel:
    return parcel
