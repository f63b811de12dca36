"""The program that runs submitted Python. It starts as a template that never sees a request, and forks.

A message is one byte and some descriptors. To the template, `i` makes an interpreter that listens on the one sent,
and `j` evaluates in a judge. To an interpreter, `r` runs code and `e` evaluates in a copy. The last three come with
the request, the output and the reply.
"""

from __future__ import annotations

import ast
import bisect
import builtins
import collections
import ctypes
import functools
import gc
import heapq
import itertools
import json
import linecache
import math
import operator
import os
import re
import signal
import socket
import sys
import traceback
from collections.abc import Iterator, Mapping, Set
from numbers import Number
from os import _exit, fork, getpid, waitpid
from types import ModuleType
from typing import Any

PRELOADED = bisect, collections, functools, heapq, itertools, math, operator, re
TEMPLATE_FD = 3
PR_SET_DUMPABLE = 4
MAX_ITEMS = 100_000
AS_TEXT: dict[type, Any] = {int: hex, bytes: bytes.hex, bytearray: bytearray.hex, complex: complex.__repr__}
prctl = ctypes.CDLL(None).prctl
# Submitted code may patch the builtins. Functions keep the ones they were defined with.
globals()["__builtins__"] = dict(vars(builtins))
encode, decode = json.JSONEncoder().encode, json.JSONDecoder().decode


def plain(value: Any) -> Any:
    """A value as JSON, by its built-in type alone: no class of the submitted code crosses over."""
    if value is None or type(value) in (bool, float, str):
        return value
    for kind, convert in AS_TEXT.items():
        if isinstance(value, kind):
            return {kind.__name__: convert(value)}
    if isinstance(value, (float, str)):
        return float.__float__(value) if isinstance(value, float) else str.__str__(value)
    if isinstance(value, Mapping):
        return {"dict": [[plain(key), plain(item)] for key, item in value.items()]}
    for container, name in ((list, "list"), (tuple, "tuple"), (Set, "set"), (Iterator, "iterator")):
        if isinstance(value, container):
            return {name: [plain(item) for item in itertools.islice(value, MAX_ITEMS)]}
    if isinstance(value, Number) and hasattr(value, "__float__"):
        return float(value)
    return {"object": type(value).__name__}


def run(code: str, name: str, namespace: dict[str, Any]) -> bool:
    """Run an action as the interactive prompt would, echoing each expression."""
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    try:
        for statement in ast.parse(code, name).body:
            if isinstance(statement, ast.Expr):
                exec(compile(ast.Interactive([statement]), name, "single", dont_inherit=True), namespace)
            else:
                exec(compile(ast.Module([statement], []), name, "exec", dont_inherit=True), namespace)
    except BaseException as error:
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_code.co_filename.startswith("<action"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames, limit=-8)
        return False
    return True


def evaluate(request: dict[str, Any], namespace: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The value of each expression, or what it raised."""
    namespace = dict(namespace)
    stand_in = next((name for name in request.get("candidates", ()) if name in namespace), None)
    if stand_in:
        namespace[request["tested"]] = namespace[stand_in]
    problem = attempt(request["given"], "exec", given := {"__name__": "given"}).get("error")
    namespace = {**given, **namespace}
    problem = problem or attempt(request["setup"], "exec", namespace).get("error")
    for expression in request["expressions"]:
        yield {"error": problem} if problem else attempt(expression, "eval", namespace)


def attempt(code: str, mode: str, namespace: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"value": plain(eval(compile(code, "<test>", mode, dont_inherit=True), namespace)) if code else None}
    except BaseException as error:
        return {"error": f"{type(error).__name__}: {error}"[:200]}


def serve(descriptors: list[int], namespace: dict[str, Any]) -> None:
    request_fd, output, reply = descriptors
    request, pid = decode(os.pread(request_fd, 2**26, 0).decode()), getpid()
    os.dup2(output, 1)
    os.dup2(output, 2)
    results: Any = (
        [run(request["code"], request["name"], namespace)] if "code" in request else evaluate(request, namespace)
    )
    for result in results:
        if getpid() != pid:  # the code forked
            _exit(0)
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()
        os.write(reply, encode(result).encode() + b"\n")
    os.dup2(0, 1)
    os.dup2(0, 2)


def messages(descriptor: int) -> Iterator[tuple[bytes, list[int]]]:
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptor)
    while True:
        kind, descriptors, _, _ = socket.recv_fds(channel, 1, 3)
        if not kind:
            _exit(0)
        yield kind, descriptors
        for received in descriptors:
            os.close(received)


def interpret(channel: int) -> None:
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # so that the worker can see what it holds open
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    for kind, descriptors in messages(channel):
        if kind == b"r":
            serve(descriptors, vars(main))
        elif not (child := fork()):  # tests run in a copy, so they leave no trace
            try:
                serve(descriptors, vars(main))
            finally:
                _exit(0)
        else:
            os.close(descriptors.pop())
            waitpid(child, 0)


def be_template() -> None:
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    del sys.path[0]  # the working folder is the model's to write
    namespace: dict[str, Any] = {}
    for _ in range(20):  # first uses fill caches, which every fork would otherwise fill again
        run("def f(*items): return [0, 0.0, '', (), {0: 0}, {0}]", "", namespace)
        encode(list(evaluate(decode('{"given": "", "setup": "", "expressions": ["f()"]}'), namespace)))
    gc.freeze()  # or collecting garbage would make each fork copy our memory
    for kind, descriptors in messages(TEMPLATE_FD):
        if not fork():
            try:
                os.close(TEMPLATE_FD)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.setsid()
                if kind == b"i":
                    os.chdir("/root")
                    sys.path.insert(0, "")
                    interpret(descriptors[0])
                serve(descriptors, {})
            finally:
                _exit(0)


if __name__ == "__main__":
    be_template()
