import json
import os
import re
import signal
import socket
import subprocess

import psutil
import pytest

from agents.runtime.keys import make_key
from tests.scripts import COMMAND, wait_until


class Program:
    def __init__(self, arguments, folder, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                cwd=folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    @property
    def sensor(self):
        """An agent's forked process."""
        return psutil.Process(self.process.pid).children()[0]

    def says(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return wait_until(found)

    def ends(self, status=0):
        assert self.process.wait(120) == status, self.output
        assert "Traceback" not in self.output
        return self.output


class Hosts:
    """A coordinator and its agents, as separate commands that meet on a loopback port."""

    def __init__(self, folder):
        self.folder, self.key, self.out = folder, folder / "key", folder / "out"
        self.programs = []
        # Bound, so that nothing else is given this port, but not listening, so that the coordinator can.
        self.reserved = socket.socket()
        self.reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reserved.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.reserved.getsockname()[1]}"
        make_key(self.key)

    def start(self, *arguments):
        self.programs.append(Program(arguments, self.folder, self.folder / f"{len(self.programs)}.log"))
        return self.programs[-1]

    def coordinate(self, *arguments):
        return self.start(
            "coordinate", "--listen", self.address, "--key", self.key, "--out", self.out, *arguments
        )

    def agent(self, *arguments):
        return self.start("agent", self.address, "--key", self.key, *arguments)

    def read(self, name):
        return json.loads((self.out / name).read_text())


@pytest.fixture
def hosts(tmp_path):
    hosts = Hosts(tmp_path)
    yield hosts
    hosts.reserved.close()
    for program in hosts.programs:
        if program.process.poll() is None:
            os.killpg(program.process.pid, signal.SIGKILL)
            program.process.wait()
