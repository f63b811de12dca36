"""InterCode-Python: an interpreter that keeps its state, judged by hidden tests.

Columns: `tests` call `entry_point`, after `test_setup_code`. `given` holds the gold's imports and any class that the
tests construct. `signature` is what the model is told under strict rules.
"""

import ast
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from intercode_hf.envs import filesystem
from intercode_hf.envs.base import Environment, Example, ExampleStep, Observation, Play
from intercode_hf.envs.python.tests import Test, read_reply, split_test
from intercode_hf.errors import GoldUnavailableError
from intercode_hf.rewards import paper
from intercode_hf.rewards.python import Verdict, same_value, score_tests
from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.spec import IMAGES, Sandbox, SandboxSpec
from intercode_hf.tasks import TaskView
from intercode_hf.text import clip

SPEC = SandboxSpec(
    IMAGES / "python.Dockerfile",
    f"{__package__}.python_service:Python",
    (f"{__package__}.interpreter_service",),
)
TEST_SECONDS = 15
SUBMIT = re.compile(r"submit +(\w+)")
IMPORT = re.compile(r"^\s*(?:from|import) +(\w+)", re.MULTILINE)
RESTARTED = "[The interpreter {} and has restarted empty]\n"


class PythonEnvironment(Environment[Sequence[Verdict], None]):
    language = "Python"
    briefing = (
        "You are in a Python 3 interpreter that keeps its state and echoes expressions. Define the function "
        "that is asked for. You are judged by hidden tests that call it."
    )
    examples = (
        Example(
            "Write a function that gives the initials of a name.",
            (
                ExampleStep(
                    "Define the function.",
                    "def initials(name):\n    return ''.join(part[0] for part in name.split())",
                    "",
                ),
                ExampleStep("Try it on a name.", "initials('Red Panda')", "'RP'"),
            ),
        ),
        Example(
            "Write a function that gives the fare for a trip: 3 to start and 2 for each km.",
            (
                ExampleStep("Define the function.", "def fare(km):\n    return 3 + 2 * km", ""),
                ExampleStep("Try it on 4 km.", "fare(4)", "11"),
            ),
        ),
    )

    def spec(self) -> SandboxSpec:
        return SPEC

    def view(self) -> TaskView:
        return replace(super().view(), signature=self.task["signature"] if self.rules == "strict" else "")

    def start(self, sandbox: Sandbox) -> None:
        filesystem.reset(sandbox)
        self.submitted: list[str] = []
        self.latest: list[str] = []

    def finish(self, sandbox: Sandbox) -> None:
        sandbox.call("finish")

    def act(self, sandbox: Sandbox, action: str) -> Observation:
        if self.rules == "paper":
            if submission := SUBMIT.fullmatch(action.strip()):
                self.submitted = [submission[1]]
                return Observation("", valid=True)
            self.latest = _first_function(action) or self.latest
        result = sandbox.call("run", code=action)
        notice = SPEC.limits.notice(result["limit"]) + "\n" if result["limit"] else ""
        if result["restarted"]:
            notice += RESTARTED.format("was stopped" if result["limit"] else "exited or crashed")
        return Observation(notice + result["output"], valid=result["ok"] and not notice)

    def outcome(self, sandbox: Sandbox) -> list[Verdict]:
        tested = self.task["entry_point"]
        tests = [split_test(source, tested) for source in self.task["tests"]]
        request = {
            "tested": tested,
            "candidates": self.submitted or [tested, *self.latest],
            "given": self.task["given"] or "",
            "setup": self.task["test_setup_code"] or "",
            "expressions": [call for test in tests for call in test.calls],
        }
        result = sandbox.call("evaluate", request=request, seconds=TEST_SECONDS)
        replies = iter(result["replies"])
        silence = f"hit the {result['limit']} limit" if result["limit"] else "exited without a value"
        return [self._check(sandbox, test, list(islice(replies, len(test.calls))), silence) for test in tests]

    def _check(self, sandbox: Sandbox, test: Test, replies: list[str], silence: str) -> Verdict:
        if len(replies) < len(test.calls):
            return Verdict(test.source, False, silence)
        try:
            values = [read_reply(reply) for reply in replies]
        except ValueError as error:
            return Verdict(test.source, False, clip(str(error), 200))
        got = f"returned {clip(', '.join(map(repr, values)), 200)}"
        with suppress(ValueError):
            expected = test.expected()
            passed = values[0] == expected if self.rules == "paper" else same_value(values[0], expected)
            return Verdict(test.source, passed, got)
        # Any other check is the dataset's code, so it too runs in the sandbox, in a process of its own.
        request = {"given": self.task["given"] or "", "setup": "", "expressions": [test.check_on(values)]}
        judged = sandbox.call("evaluate", request=request, seconds=TEST_SECONDS, in_judge=True)
        return Verdict(test.source, judged["replies"] == ['{"value": true}'], got)

    def reference(self, play: Play[Sequence[Verdict]]) -> None:
        """The tests are the reference. A gold that passed in the build can fail here only for want of a package."""
        stored, packages = self.task["gold_result"], set(IMPORT.findall(self.task.gold)) - sys.stdlib_module_names
        if stored and all(result["passed"] for result in stored["tests"]) and not packages:
            return
        verdict = score_tests(play([self.task.gold]))
        if not verdict.success:
            raise GoldUnavailableError(f"the gold fails ({verdict.reason})")

    def judge(self, outcome: Sequence[Verdict], reference: None) -> Score:
        return paper.score_python(outcome) if self.rules == "paper" else score_tests(outcome)

    def gold_result(self, play: Play[Sequence[Verdict]]) -> dict[str, Any]:
        return {"tests": [vars(verdict) for verdict in play([self.task.gold])]}

    def lazy_episodes(self) -> list[list[str]]:
        """Only the first test's own answer could pass them all as a constant."""
        tested, constants = self.task["entry_point"], ["None", "True", "False"]
        with suppress(ValueError):
            constants = [repr(split_test(self.task["tests"][0], tested).expected())]
        return [[], *([f"def {tested}(*_, **__): return {constant}"] for constant in constants)]


def _first_function(code: str) -> list[str]:
    try:
        return [node.name for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)][:1]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
