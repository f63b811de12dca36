"""The strict Bash rules: make the gold's changes and no others, and print its answer if it gives one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from intercode_hf.rewards.printed import compare_printed
from intercode_hf.rewards.question import Question
from intercode_hf.rewards.score import MOST_PARTIAL_CREDIT, Score, overlap, partial

ASKS_TO_PRINT = re.compile(r"\b(print|prints|display|show|count|console)\b", re.IGNORECASE)
DIAGNOSTIC = re.compile(r"^\S+: .*\n?", re.MULTILINE)


@dataclass(frozen=True)
class FileState:
    kind: str  # file, folder, link or special
    mode: int
    uid: int
    gid: int
    digest: str  # of a file's bytes or a link's target
    holds: str  # the same, but an archive counts by what is in it

    def aspects(self) -> dict[str, object]:
        return {"type": self.kind, "content": self.holds, "mode": self.mode, "owner": (self.uid, self.gid)}


@dataclass(frozen=True)
class Change:
    path: str
    before: FileState | None
    after: FileState | None

    @property
    def verb(self) -> str:
        return "removed" if self.after is None else "created" if self.before is None else "changed"


@dataclass(frozen=True)
class BashOutcome:
    """What the last action printed, and what the whole episode changed."""

    stdout: str = ""
    stderr: str = ""
    status: int = 0
    limit: str | None = None
    changes: tuple[Change, ...] = ()

    @property
    def printed(self) -> str:
        """A few programs, such as `ssh -V`, answer on stderr. A complaint there is no answer."""
        return self.stdout if self.stdout.strip() else DIAGNOSTIC.sub("", self.stderr)

    @property
    def did_nothing(self) -> bool:
        return not self.changes and not self.printed.strip()


def score_bash(outcome: BashOutcome, gold: BashOutcome, question: Question) -> Score:
    if outcome.did_nothing:
        return Score(0.0, "nothing was printed or changed")
    parts = []
    if gold.changes or outcome.changes:
        parts.append(compare_changes(outcome.changes, gold.changes))
    if not gold.changes or (gold.stdout.strip() and ASKS_TO_PRINT.search(question.words)):
        cut_short = Score(0.0, f"the last action hit the {outcome.limit} limit")
        parts.append(cut_short if outcome.limit else compare_printed(outcome.printed, gold.printed, question))
    wrong = [part for part in parts if not part.success]
    if not wrong:
        return Score(1.0, " and ".join(part.reason for part in parts))
    share = sum(min(1, part.reward / MOST_PARTIAL_CREDIT) for part in parts) / len(parts)
    differences = [difference for part in wrong for difference in part.differences]
    return partial(share, "; ".join(part.reason for part in wrong), differences)


def compare_changes(changes: Sequence[Change], gold_changes: Sequence[Change]) -> Score:
    made, wanted = _by_path(changes), _by_path(gold_changes)
    problems = [problem for path in sorted(made | wanted) if (problem := _difference(made.get(path), wanted.get(path)))]
    if not problems:
        return Score(1.0, "same changes as the gold")
    shared = len(made | wanted) - len(problems)
    others = f", and {len(problems) - 1} more" if problems[1:] else ""
    return partial(overlap(shared, len(made), len(wanted)), problems[0] + others, problems)


def _by_path(changes: Sequence[Change]) -> dict[str, Change]:
    return {change.path: change for change in changes}


def _difference(made: Change | None, wanted: Change | None) -> str | None:
    if made is None:
        return f"gold also {wanted.verb} {wanted.path}" if wanted else None
    if wanted is None:
        return f"{made.verb} {made.path}, which the gold leaves alone"
    if made.after is None or wanted.after is None:
        return None if made.after == wanted.after else f"{made.verb} {made.path}, which the gold {wanted.verb}"
    theirs = wanted.after.aspects()
    differing = [aspect for aspect, value in made.after.aspects().items() if value != theirs[aspect]]
    return f"{made.path} has another {differing[0]} than the gold's" if differing else None
