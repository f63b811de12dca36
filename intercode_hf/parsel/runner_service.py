"""The program that tries combinations. It is a template that runs none itself, and forks for each request.

The reply has one line for each check of each combination: `ok`, or what happened instead.
"""

from __future__ import annotations

import builtins
import ctypes
import gc
import json
import os
import random
import signal
import socket
import sys
from collections.abc import Iterator
from functools import cache
from os import _exit, getpid, write
from time import monotonic
from types import CodeType
from typing import Any

PRELOADED = "bisect cmath collections copy fractions functools heapq itertools math operator re string"
TEMPLATE_FD = 3
PR_SET_DUMPABLE = 4
PASSED = "ok"
prctl = ctypes.CDLL(None).prctl
# A candidate may patch the builtins. Functions keep the ones they were defined with.
globals()["__builtins__"] = dict(vars(builtins))


@cache
def compiled(source: str, mode: str) -> CodeType:
    return compile(source, "<parsel>", mode, dont_inherit=True)


def check(sources: list[str], call: str, expected: str) -> str:
    namespace: dict[str, Any] = {"__name__": "parsel", "__builtins__": builtins}
    try:
        for source in sources:
            exec(compiled(source, "exec"), namespace)
        value = eval(compiled(call, "eval"), namespace)
        return PASSED if value == eval(compiled(expected, "eval"), namespace) else f"returned {value!r}"
    except BaseException as error:
        return f"raised {type(error).__name__}: {error}"


def verdicts(request: dict[str, Any]) -> Iterator[str]:
    deadline = monotonic() + request["patience"]
    for sources in request["programs"]:
        for call, expected in request["checks"]:
            verdict = check([request["sources"][index] for index in sources], call, expected)
            gc.collect()  # now, so that no finalizer runs on the next one's time
            yield verdict
        if monotonic() > deadline:
            yield ""  # an empty line says that we stopped by choice
            return


def serve(request_fd: int, reply: int) -> None:
    request, pid = json.loads(os.pread(request_fd, 2**26, 0)), getpid()
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # so that the worker can see what it holds open
    os.close(TEMPLATE_FD)
    os.setsid()
    os.chdir("/root")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    random.seed(0)
    gc.freeze()
    for verdict in verdicts(request):
        if getpid() != pid:  # the candidate forked
            return
        write(reply, verdict[:200].replace("\n", " ").encode(errors="replace") + b"\n")


def be_template() -> None:
    del sys.path[0]  # the working folder is the candidates' to write
    for module in PRELOADED.split():
        __import__(module)
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, TEMPLATE_FD)
    while descriptors := socket.recv_fds(channel, 1, 3)[1]:
        if not os.fork():
            try:
                serve(descriptors[0], descriptors[2])
            finally:
                _exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    be_template()
