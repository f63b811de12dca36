"""InterCode-Bash: a shell, judged by what changed and what the last command printed."""

import re
from dataclasses import dataclass
from typing import Any

from intercode_hf.envs.base import Example, ExampleStep, Observation, Play
from intercode_hf.envs.filesystem import read_entries
from intercode_hf.envs.shell import CommandResult, ShellEnvironment
from intercode_hf.errors import GoldUnavailableError
from intercode_hf.rewards.bash import BashOutcome, Change, FileState, score_bash
from intercode_hf.rewards.question import Question
from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.spec import Sandbox
from intercode_hf.tasks import Rules, Task
from intercode_hf.text import clip

# A sandbox can be given another name and clock, but not another kernel, hardware or network.
_PROGRAM = r"(?:^|[|;&(`]|\b(?:xargs|sudo|exec))\s*({})(?![\w./=-])"
REPORTS_ON_HOST = re.compile(
    _PROGRAM.format(
        "arch|df|dmesg|free|getconf|ifconfig|ip|last|lsblk|lscpu|lsmem|lsof|mount|netstat|nproc|ps|pstree|route"
        "|service|ss|swapon|sysctl|time|top|ulimit|uname|uptime|vmstat|w|who"
    )
    + r"|(?<![\w/])(/proc|/sys|/var/log)\b"
)
USES_NETWORK = re.compile(_PROGRAM.format("curl|dig|ftp|host|nslookup|ping|scp|telnet|traceroute|wget|whois"))
MISSING_PROGRAM = re.compile(r"\S+: (command )?not found|(xargs: \S+|find: .\w+.): No such file")
STORED_OUTPUT = 100_000


@dataclass(frozen=True)
class Golds:
    question: Question
    outcomes: tuple[BashOutcome, ...]


class BashEnvironment(ShellEnvironment[BashOutcome, Golds]):
    language = "Bash"
    briefing = (
        "You are root in a Bash shell on a Linux system with no network. You are judged on the changes that "
        "you make to files and on what your last command prints, so change and print only what is asked."
    )
    lazy_answers = ("true", "echo 0")
    examples = (
        Example(
            "Print the name of the recipe in /kitchen that mentions saffron.",
            (
                ExampleStep("Look at what the folder holds.", "ls /kitchen", "paella.md\nsoup.md"),
                ExampleStep("Name the file that matches.", "grep -l saffron /kitchen/*", "/kitchen/paella.md"),
            ),
        ),
        Example(
            "Put the invoices in /office into a new folder /office/paid.",
            (
                ExampleStep("See how invoices are named.", "ls /office", "invoice-7.pdf\nmemo.txt"),
                ExampleStep(
                    "Make the folder and move them.",
                    "mkdir /office/paid && mv /office/invoice-* /office/paid",
                    "",
                ),
            ),
        ),
    )

    last: CommandResult

    @classmethod
    def create(cls, task: Task, rules: Rules) -> "BashEnvironment":
        if rules == "paper":
            from intercode_hf.envs.bash.paper import PaperBashEnvironment

            return PaperBashEnvironment(task, rules)
        return cls(task, rules)

    def start(self, sandbox: Sandbox) -> None:
        super().start(sandbox)
        self.last = CommandResult("", "", 0, None, False)

    def act(self, sandbox: Sandbox, action: str) -> Observation:
        self.last = self.run(sandbox, action)
        return self.observe(self.last)

    def outcome(self, sandbox: Sandbox) -> BashOutcome:
        changes = tuple(
            Change(change["path"], *(change[side] and FileState(**change[side]) for side in ("before", "after")))
            for change in sandbox.call("changes")
        )
        return BashOutcome(self.last.stdout, self.last.stderr, self.last.status, self.last.limit, changes)

    def reference(self, play: Play[BashOutcome]) -> Golds:
        outcomes = [play([self.task.gold])]
        if failure := gold_failure(outcomes[0]):
            raise GoldUnavailableError(failure)
        if self.task["gold2"] not in (None, "", self.task.gold):
            second = play([self.task["gold2"]])
            outcomes += [] if gold_failure(second) else [second]
        files = self.files()
        paths = frozenset(entry["path"] for entry in read_entries(files)) if files else frozenset()
        return Golds(Question(self.task.query, self.task.gold, paths), tuple(outcomes))

    def judge(self, outcome: BashOutcome, reference: Golds) -> Score:
        scores = (score_bash(outcome, gold, reference.question) for gold in reference.outcomes)
        return max(scores, key=lambda score: score.reward)

    def gold_result(self, play: Play[BashOutcome]) -> dict[str, Any]:
        outcome = play([self.task.gold])
        return {
            "stdout": clip(outcome.stdout, STORED_OUTPUT),
            "stderr": clip(outcome.stderr, STORED_OUTPUT),
            "status": outcome.status,
            "changes": [
                {"path": change.path, "change": change.verb, **vars(change.after or change.before)}
                for change in outcome.changes
            ],
        }

    def world(self) -> str:
        return self.setting()

    def evident_defects(self) -> list[str]:
        checks = {
            "host: the gold reports on the machine": REPORTS_ON_HOST,
            "network: the gold needs one": USES_NETWORK,
        }
        found = {defect: pattern.search(self.task.gold) for defect, pattern in checks.items()}
        return [f"{defect} ({match[match.lastindex or 0]})" for defect, match in found.items() if match]


def gold_failure(outcome: BashOutcome) -> str | None:
    """`diff` and `grep -c` can answer with a non-zero status, so that alone is no failure."""
    if outcome.limit:
        return f"the gold hits the {outcome.limit} limit"
    if missing := MISSING_PROGRAM.search(outcome.stderr):
        return f"the gold needs a missing program ({missing[0]})"
    if outcome.status and outcome.stderr.strip():
        return f"the gold exits with status {outcome.status} ({clip(outcome.stderr.strip().splitlines()[0], 120)})"
    return "the gold prints nothing and changes nothing" if outcome.did_nothing else None
