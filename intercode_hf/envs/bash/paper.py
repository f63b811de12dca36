"""How the original runs a Bash action, flaws included."""

import posixpath
import re
import secrets
import shlex
import time
from dataclasses import replace

from intercode_hf.envs import filesystem
from intercode_hf.envs.base import Observation, Play
from intercode_hf.envs.bash.environment import MISSING_PROGRAM, BashEnvironment, Golds
from intercode_hf.envs.shell import CommandResult
from intercode_hf.errors import GoldUnavailableError
from intercode_hf.rewards import paper
from intercode_hf.rewards.bash import BashOutcome
from intercode_hf.rewards.question import Question
from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.spec import IMAGES, Sandbox

MALFORMED = CommandResult("Malformed command", "", 1, None, False)
# The original's files date from when its image was built, minutes before a run, so their times hold still during it.
IMAGE_BUILT = int(time.time()) - 10 * 60
# Our worker hides from commands, so `find /` complains of it. The original had no such process.
WORKER_HIDDEN = re.compile(r"^\w+: [^\n/]*/*proc/1/.*: Permission denied\n", re.MULTILINE)


class PaperBashEnvironment(BashEnvironment):
    image = IMAGES / "paper.Dockerfile"

    def start(self, sandbox: Sandbox) -> None:
        filesystem.reset(sandbox, self.files(), now=IMAGE_BUILT)
        self.folder = self.task["workdir"] or "/"
        # The gold ran in a second container, whose name was another random one.
        self.variables = {"HOSTNAME": secrets.token_hex(6)}
        self.variables.update(variable.split("=", 1) for variable in self.task["variables"] or ())
        self.last = replace(MALFORMED, stdout="", status=0)

    def act(self, sandbox: Sandbox, action: str) -> Observation:
        if action.startswith("cd"):
            # All that follows counts as the path, even `&& ls`.
            target = posixpath.normpath(posixpath.join(self.folder, action.partition("cd ")[2].strip()))
            self.last = self._run_mangled(sandbox, f"cd {target}", "/")
            self.folder = self.folder if self.last.status else target
        else:
            self.last = self._run_mangled(sandbox, action, self.folder)
        return self.observe(self.last)

    def _run_mangled(self, sandbox: Sandbox, action: str, folder: str) -> CommandResult:
        try:
            arguments = shlex.split(f'/bin/bash -c "{action.strip()}"')
        except ValueError:
            return MALFORMED
        result = CommandResult(**sandbox.call("run_bare", arguments=arguments, folder=folder, variables=self.variables))
        if result.limit == "time":
            return replace(result, stdout="Command timed out")
        if result.binary:
            return MALFORMED
        return replace(result, stdout=WORKER_HIDDEN.sub("", result.stdout + result.stderr), stderr="")

    def reference(self, play: Play[BashOutcome]) -> Golds:
        """A gold that fails is still the gold, unless only this sandbox lacks its program."""
        outcome, built = play([self.task.gold]), self.task["gold_result"]
        missing = MISSING_PROGRAM.search(outcome.stdout)
        if missing and built and not MISSING_PROGRAM.search(built["stdout"] + built["stderr"]):
            raise GoldUnavailableError(f"the gold needs a missing program ({missing[0]})")
        return Golds(Question(self.task.query, self.task.gold), (outcome,))

    def judge(self, outcome: BashOutcome, reference: Golds) -> Score:
        return paper.score_bash(outcome, reference.outcomes[0])
