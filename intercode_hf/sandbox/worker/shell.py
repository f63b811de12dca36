"""Runs shell commands. Each gets a new Bash, which takes over the last one's folder and exported variables."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
from typing import Any

from intercode_hf.sandbox.worker.machine import Machine, Pipe, memory_file, symptom

PRELUDE_FD, STATE_FD = 200, 201
# Bash reads this before the command, which it is then given exactly as written.
PRELUDE = f"""
exec {PRELUDE_FD}<&-
unset BASH_ENV PATH HOME
trap '{{ builtin printf "cd -- %q 2>/dev/null\\n" "$PWD"; builtin export -p; }} >&{STATE_FD} 2>/dev/null' EXIT
""".encode()
MAX_STATE_BYTES = 2**20
# Printing the environment must not look like depending on the date.
FAKE_CLOCK_VARIABLE = re.compile(rb"^(LD_PRELOAD|(NO_)?FAKE[A-Z_]+)\b.*\n", re.MULTILINE)


class Shell(Machine):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self.bash = os.path.realpath(shutil.which("bash") or "/bin/bash")
        self.no_input = os.open(os.devnull, os.O_RDONLY)
        self.variables = {"HOME": "/root", "PATH": os.environ["PATH"]}
        self.state = b""

    def enter(self, folder: str, variables: dict[str, str]) -> None:
        """Set where the next command starts."""
        exports = " ".join(shlex.quote(f"{name}={value}") for name, value in {**self.variables, **variables}.items())
        self.state = f"cd -- {shlex.quote(folder)}; export {exports}".encode()

    def run(self, command: str, seconds: float | None = None) -> dict[str, Any]:
        prelude, state = memory_file(PRELUDE + self.state), memory_file()
        try:
            variables = {"BASH_ENV": f"/proc/self/fd/{PRELUDE_FD}"}
            inherited = {PRELUDE_FD: prelude, STATE_FD: state}
            result = self.launch(["bash", "-c", "--", command], variables, inherited, [Pipe(), Pipe()], seconds)
            self.state = os.pread(state, min(os.fstat(state).st_size, MAX_STATE_BYTES), 0) or self.state
            return result
        finally:
            os.close(prelude)
            os.close(state)

    def run_bare(self, arguments: list[str], folder: str, variables: dict[str, str]) -> dict[str, Any]:
        """Run Bash with these arguments, carrying nothing over and with both streams in one."""
        try:
            os.chdir(folder)
        except OSError as error:
            return _failure(f"cannot enter {folder}: {error.strerror}")
        try:
            return self.launch(arguments, {**self.variables, **variables}, {}, [Pipe()], None)
        finally:
            os.chdir("/")

    def launch(
        self,
        arguments: list[str],
        variables: dict[str, str],
        inherited: dict[int, int],
        pipes: list[Pipe],
        seconds: float | None,
    ) -> dict[str, Any]:
        descriptors = {0: self.no_input, 1: pipes[0].inlet, 2: pipes[-1].inlet, **inherited}
        self.exits.clear()
        try:
            pid = os.posix_spawn(
                self.bash,
                arguments,
                {**variables, **self.fake_clock},
                file_actions=[(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in descriptors.items()],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except (OSError, ValueError) as error:
            self.supervise(lambda: True, pipes, 0, set())
            return _failure(f"cannot start bash: {error}")
        limit = self.supervise(lambda: pid in self.exits, pipes, seconds or self.limits.seconds, set())
        status = self.exits.get(pid, 128 + signal.SIGKILL)
        stdout, stderr = pipes[0].data, pipes[1].data if pipes[1:] else b""
        if self.fake_clock:
            stdout = bytearray(FAKE_CLOCK_VARIABLE.sub(b"", stdout))
        text = stdout.decode(errors="replace")
        return {
            "stdout": text,
            "stderr": stderr.decode(errors="replace"),
            "status": status,
            "limit": limit or (symptom(stderr) if status else None),
            "binary": text.encode() != stdout,
        }


def _failure(message: str) -> dict[str, Any]:
    return {"stdout": "", "stderr": message + "\n", "status": 126, "limit": None, "binary": False}
