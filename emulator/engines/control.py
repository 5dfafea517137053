"""Commands to a run in progress, from another process of the same user."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq

from agents.errors import InputError, MalformedMessage, RunError
from agents.protocol.wire import decode, encode
from emulator.engines.scratch import scratch_folders
from emulator.scenario.files import write_whole

ANSWER_SECONDS = 60


class ControlServer:
    """Requests are answered between blocks of rounds, so an action takes effect in a known round."""

    def __init__(self, folder: Path, run_folder: Path | None) -> None:
        self.folder = folder
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.REP)
        self.socket.bind(f"ipc://{self.folder}/control")
        card = {"folder": run_folder and str(run_folder.resolve())}
        write_whole(self.folder / "run.json", json.dumps(card))

    @property
    def is_asked(self) -> bool:
        return bool(self.socket.poll(0))

    def serve(self, answer: Callable[[dict[str, Any]], Any], seconds: float) -> None:
        """Answer what is waiting, or the first request that comes within `seconds`."""
        for _ in range(16):  # a busy client must not hold up the rounds
            if not self.socket.poll(int(seconds * 1000)):
                return
            try:
                reply = {"reply": answer(decode(self.socket.recv()))}
            except (InputError, MalformedMessage) as error:
                reply = {"error": str(error)}
            self.socket.send(encode(reply))
            seconds = 0

    def close(self) -> None:
        self.context.destroy(linger=200)


def find_run(run_folder: Path | None) -> Path:
    """The control folder of the run that writes `run_folder`, or of the only run that is going."""
    going = {}
    for folder in scratch_folders():
        try:
            card = json.loads((folder / "run.json").read_bytes())
        except FileNotFoundError:  # a sweep's, or a run that is just starting or ending
            continue
        going[card["folder"]] = folder
    if run_folder is not None:
        if str(run_folder.resolve()) not in going:
            raise InputError(f"No run is writing {run_folder} now.")
        return going[str(run_folder.resolve())]
    if not going:
        raise InputError(
            "No run is going. Start one with `hypomesh run --pace 0.2`, and try again while it lasts."
        )
    if len(going) > 1:
        raise InputError(f"Several runs are going. Choose one with --run: {', '.join(map(str, going))}.")
    return going.popitem()[1]


def ask(control_folder: Path, request: dict[str, Any]) -> Any:
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        socket.connect(f"ipc://{control_folder}/control")
        socket.send(encode(request))
        for _ in range(5 * ANSWER_SECONDS):
            ended = not control_folder.exists()
            if socket.poll(200):
                answer = decode(socket.recv())
                if "error" in answer:
                    raise InputError(answer["error"])
                return answer["reply"]
            if ended:
                raise RunError("The run ended before it could answer.")
    raise RunError(f"The run did not answer within {ANSWER_SECONDS} s.")
