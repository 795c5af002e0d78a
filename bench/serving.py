"""Serves Xenova/all-MiniLM-L6-v2 under load, beside ONNX Runtime behind FastAPI.

    python bench/serving.py build/release/bin/forerun --seconds 300

Both servers run on this machine's loopback and get the same JSON requests from the same clients.
Every answer is checked against ONNX Runtime's, and the server's memory is read as the load goes
on. The model is downloaded from Hugging Face, unless a path is given.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

HOST = "127.0.0.1"
PATH = "/v2/models/model/infer"
LENGTHS = (16, 32)
TOLERANCE = 1e-4


@dataclass
class Tally:
    right: int = 0
    wrong: int = 0
    lost: int = 0
    seconds: list[float] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)


@dataclass
class Case:
    request: bytes
    expected: Any
    # Parsing an answer costs the clients about as much as a run, so each form is checked once.
    checked: dict[bytes, bool] = field(default_factory=dict)

    def is_right(self, body: bytes) -> bool:
        if body not in self.checked:
            got = np.array(json.loads(body)["outputs"][0]["data"])
            error = np.abs(got - self.expected).max()
            self.checked[body] = error <= TOLERANCE * np.abs(self.expected).max()
        return self.checked[body]


def serve_with_fastapi(model: str, port: int) -> None:
    """As it is commonly written, but without FastAPI's slow validation of the response."""
    import fastapi
    import uvicorn

    session, app = onnxruntime.InferenceSession(model), fastapi.FastAPI()

    @app.post(PATH)
    def infer(request: dict[str, Any]) -> Any:
        feeds = {x["name"]: np.reshape(x["data"], x["shape"]) for x in request["inputs"]}
        [output] = session.run(None, feeds)
        described = {"shape": output.shape, "datatype": "FP32", "data": output.ravel().tolist()}
        return fastapi.responses.JSONResponse({"outputs": [described]})

    uvicorn.run(app, host=HOST, port=port, log_level="warning", timeout_keep_alive=120)


def make_cases(model: str) -> list[Case]:
    session, random, cases = onnxruntime.InferenceSession(model), np.random.default_rng(0), []
    for length in LENGTHS * 32:
        ids = random.integers(1000, 30000, (1, length))
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = [
            {"name": name, "datatype": "INT64", "shape": x.shape, "data": x.ravel().tolist()}
            for name, x in feeds.items()
        ]
        body = json.dumps({"inputs": inputs})
        head = f"POST {PATH} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
        request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        cases.append(Case(request, session.run(None, feeds)[0].ravel()))
    return cases


@contextmanager
def started(words: list[str]) -> Iterator[tuple[int, int]]:
    """The port and the process id of a server, to whose command the port is added."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*words, "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0:
                        break
                time.sleep(0.1)
            yield port, server.pid
        finally:
            server.terminate()


async def client(port: int, cases: list[Case], seed: int, end: float, tally: Tally) -> None:
    random = np.random.default_rng(seed)
    reader, writer = await asyncio.open_connection(HOST, port, limit=1 << 20)
    while (start := time.monotonic()) < end:
        case = cases[random.integers(len(cases))]
        try:
            writer.write(case.request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        except (OSError, asyncio.IncompleteReadError):
            tally.lost += 1
            break
        tally.seconds.append(time.monotonic() - start)
        if not head.startswith(b"http/1.1 200"):
            tally.lost += 1
        elif case.is_right(body):
            tally.right += 1
        else:
            tally.wrong += 1
    writer.close()


async def load(port: int, pid: int, cases: list[Case], clients: int, seconds: float) -> Tally:
    tally, end = Tally(), time.monotonic() + seconds

    async def watch_memory() -> None:
        for _ in range(5):
            await asyncio.sleep(seconds / 5)
            status = Path(f"/proc/{pid}/status").read_text()
            tally.memory_mb.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)

    askers = [client(port, cases, seed, end, tally) for seed in range(clients)]
    await asyncio.gather(watch_memory(), *askers)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program", help='the forerun command, or "fastapi" to be that server')
    parser.add_argument("--model")
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=30, help="for Forerun")
    parser.add_argument("--fastapi-seconds", type=float, default=30)
    arguments = parser.parse_args()
    model = arguments.model or hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    if arguments.program == "fastapi":
        serve_with_fastapi(model, arguments.port)
        return 0

    cases, faults = make_cases(model), 0
    servers = {
        "Forerun": ([arguments.program, "serve", f"model={model}"], arguments.seconds),
        "ONNX Runtime behind FastAPI": (
            [sys.executable, __file__, "fastapi", "--model", model],
            arguments.fastapi_seconds,
        ),
    }
    print("| Server | Requests/s | Median ms | 99% ms | Wrong | Lost | MB after each fifth |")
    print("|---|---|---|---|---|---|---|")
    for name, (words, seconds) in servers.items():
        with started(words) as (port, pid):
            start = time.monotonic()
            tally = asyncio.run(load(port, pid, cases, arguments.clients, seconds))
            rate = tally.right / (time.monotonic() - start)
        median, slow = np.percentile(tally.seconds, [50, 99]) * 1000
        memory = ", ".join(f"{size:.0f}" for size in tally.memory_mb)
        print(
            f"| {name} | {rate:.0f} | {median:.0f} | {slow:.0f} "
            f"| {tally.wrong} | {tally.lost} | {memory} |"
        )
        faults += tally.wrong + tally.lost
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
