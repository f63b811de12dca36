"""The base of environments that act through a shell."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from intercode_hf.envs import filesystem
from intercode_hf.envs.base import Environment, Observation, Outcome, Reference
from intercode_hf.sandbox.spec import IMAGES, Limits, Sandbox, SandboxSpec

COLUMNS = ("filesystem", "workdir", "variables", "sandbox_image")


@dataclass(frozen=True)
class CommandResult:
    stdout: str
    stderr: str
    status: int
    limit: str | None  # time, memory, processes, disk or output
    binary: bool  # stdout was not UTF-8


class ShellEnvironment(Environment[Outcome, Reference]):
    """A task may have any of `COLUMNS`."""

    image: ClassVar[Path | str] = IMAGES / "bash.Dockerfile"
    limits: ClassVar[Limits] = Limits()

    def setting(self) -> str:
        """All that decides how this task's sandbox starts."""
        return repr([self.task[column] for column in COLUMNS])

    def spec(self) -> SandboxSpec:
        image = self.task["sandbox_image"]
        if image and image.endswith(".Dockerfile"):
            image = self.task.asset("sandbox_image")
        return SandboxSpec(image or self.image, limits=self.limits)

    def start(self, sandbox: Sandbox) -> None:
        filesystem.reset(sandbox, self.files())
        variables = dict(variable.split("=", 1) for variable in self.task["variables"] or ())
        sandbox.call("enter", folder=self.task["workdir"] or "/", variables={"LANG": "C.UTF-8", **variables})

    def finish(self, sandbox: Sandbox) -> None:
        sandbox.call("finish")

    def files(self) -> Path | None:
        return self.task.asset("filesystem") if self.task["filesystem"] else None

    def run(self, sandbox: Sandbox, command: str, seconds: float | None = None) -> CommandResult:
        """Run a command in Bash. Its working folder and exported variables carry over to the next."""
        return CommandResult(**sandbox.call("run", command=command, seconds=seconds))

    def observe(self, result: CommandResult) -> Observation:
        # The notice comes first, so that cutting a long observation cannot lose it.
        notice = self.limits.notice(result.limit) + "\n" if result.limit else ""
        return Observation(notice + result.stdout + result.stderr, valid=not result.status and not result.limit)
