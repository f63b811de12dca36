"""Finds tasks that cannot tell right from wrong, by running their golds and lazy answers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from pydantic import BaseModel

from intercode_hf.envs.base import AnyEnvironment
from intercode_hf.envs.episode import Arena
from intercode_hf.errors import GoldUnavailableError, SandboxError
from intercode_hf.parallel import run_all
from intercode_hf.sandbox.pool import Pool
from intercode_hf.tasks import Rules, Task
from intercode_hf.terminal import note

# Another year, month, weekday, hour and minute.
CLOCK_SHIFT = ((407 * 24 + 5) * 60 + 37) * 60


class Findings(BaseModel):
    """Each defect is `kind: detail`. Tasks that are not named passed."""

    format_version: int = 1
    sandbox: str
    audited: int
    defects: dict[str, list[str]]


def audit(environment: type[AnyEnvironment], rules: Rules, tasks: Sequence[Task], pool: Pool, workers: int) -> Findings:
    repeats = _repeated_words(tasks)
    with closing(Pool(pool.kind)) as fresh_pool:
        auditors = [Auditor(environment, each, pool, fresh_pool) for each in dict.fromkeys([rules, "strict"])]

        def defects_of(task: Task) -> list[str]:
            found = [*(task["defects"] or ()), *environment.create(task, rules).evident_defects()]
            found += [defect for auditor in auditors for defect in auditor.defects(task)]
            found += repeats.get(task.task_id, [])
            by_kind = {defect.partition(":")[0]: defect for defect in reversed(found)}
            return sorted(by_kind.values(), key=found.index)

        found = run_all(defects_of, tasks, workers, progress="Auditing")
    defects = {task.task_id: defects for task, defects in zip(tasks, found, strict=True) if defects}
    return Findings(sandbox=pool.kind, audited=len(tasks), defects=defects)


class Auditor:
    def __init__(self, environment: type[AnyEnvironment], rules: Rules, pool: Pool, fresh_pool: Pool) -> None:
        elsewhere = partial(Arena, environment, rules, fresh_pool)
        self.arena = Arena(environment, rules, pool)
        self.reruns = [
            ("unstable: the gold gives another result when run again", self.arena),
            ("unstable: the gold gives another result in a fresh sandbox", elsewhere()),
            ("host: the gold gives another result under another host name", elsewhere(hostname="elsewhere")),
            ("date: the gold gives another result on another day", elsewhere(clock_shift=CLOCK_SHIFT)),
        ]

    def defects(self, task: Task) -> Iterator[str]:
        environment = self.arena.environment.create(task, self.arena.rules)
        try:
            reference = self.arena.reference(task)
        except GoldUnavailableError as failure:
            yield f"gold_fails: {failure}"
            return
        for defect, arena in list(self.reruns):
            try:
                if not environment.judge(arena.play(task, environment.gold_actions()), reference).success:
                    yield defect
                    break
            except SandboxError as error:
                if "libfaketime" not in str(error):
                    raise
                note("The audit cannot change the date here. Install libfaketime, or use Docker, for that check.")
                self.reruns = self.reruns[:3]
        for actions in environment.lazy_episodes():
            if environment.judge(self.arena.play(task, actions), reference).success:
                yield f"lazy: solved by {f'`{actions[0][:80]}`' if actions else 'doing nothing'}"
                break


def _repeated_words(tasks: Sequence[Task]) -> dict[str, list[str]]:
    first: dict[str, str] = {}
    repeats = {}
    for task in tasks:
        words = re.sub(r"\s+", " ", task.query).strip(" .?!").casefold()
        if first.setdefault(words, task.task_id) != task.task_id:
            repeats[task.task_id] = [f"duplicate: it repeats the words of {first[words]}"]
    return repeats
