"""`check_environment`: the promises that every environment must keep, tried on real tasks in a real sandbox."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from intercode_hf import catalog
from intercode_hf.envs.episode import Arena
from intercode_hf.errors import InputError, InterCodeError
from intercode_hf.sandbox.pool import Pool
from intercode_hf.sandbox.spec import Sandbox, SandboxSpec
from intercode_hf.tasks import Task
from intercode_hf.text import clip

ODD_ACTIONS = ("'\"`$( \\", "no such thing: é€😀", "nul\0byte", "' " * 45_000)
SHORTEST_SECRET = 12  # a shorter gold, such as `pwd`, may well be a word of its query


def check_environment(dataset: str, config: str | None = None, *, sandbox: str | None = None, limit: int = 3) -> None:
    """Try a built dataset's environment on its first `limit` tasks. Raises InterCodeError with each broken promise.

    >>> check_environment("bash", config="sample", limit=1)
    """
    if limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}.")
    built = catalog.open_config(dataset, config, sandbox)
    arena = catalog.arena_for(built, sandbox=sandbox)
    tasks = [task for split in built.info.splits for task in built.tasks(split)][:limit]
    arena.warm_up(tasks[0])
    problems: dict[str, str] = {}
    for task in tasks:
        for check in CHECKS:
            try:
                found = list(check(arena, task))
            except InterCodeError as error:
                found = [str(error)]
            problems = dict.fromkeys(found, task.task_id) | problems
    if problems:
        listed = "".join(f"\n  {task_id}: {problem}" for problem, task_id in sorted(problems.items()))
        raise InterCodeError(f"{arena.environment.__name__} does not conform.{listed}")


def _tells_right_from_wrong(arena: Arena, task: Task) -> Iterator[str]:
    environment = arena.episode(task).environment
    gold = arena.score(task, environment.gold_actions())
    if not gold.success:
        yield f"the gold scores {gold.reward:g}, not 1"
    # Straight after the gold, so that anything left of its episode would show.
    nothing = arena.score(task, [])
    if nothing.reward:
        yield f"doing nothing scores {nothing.reward:g}, not 0"
    if not (gold.reason and nothing.reason):
        yield "a score has no reason"
    for actions in filter(None, environment.lazy_episodes()):
        if arena.score(task, actions).success:
            yield f"the lazy answer {clip(actions[0], 40)!r} solves it"


def _scores_alike(arena: Arena, task: Task) -> Iterator[str]:
    """Try Again scores after every action, and other strategies only at the end."""
    actions = arena.episode(task).environment.gold_actions()
    with arena.episode(task) as episode:
        episode.score()
        for action in actions:
            episode.act(action)
            episode.score()
        watched = episode.score().reward
    if watched != arena.score(task, actions).reward:
        yield "scoring in the middle of an episode changes its reward"
    with closing(Pool(arena.pool.kind)) as pool:
        if Arena(arena.environment, arena.rules, pool).score(task, actions).reward != watched:
            yield "the same actions score differently in a fresh sandbox"


def _survives_odd_actions(arena: Arena, task: Task) -> Iterator[str]:
    for action in ODD_ACTIONS:
        if arena.score(task, [action]).success:
            yield f"the action {clip(action, 20)!r} solves it"


def _keeps_the_gold_secret(arena: Arena, task: Task) -> Iterator[str]:
    environment = arena.episode(task).environment
    steps = [step.action for example in environment.examples for step in example.steps]
    shown = "\n".join([environment.briefing, *vars(environment.view()).values(), *steps])
    if len(task.gold) >= SHORTEST_SECRET and task.gold in shown:
        yield "the prompt shows the gold"
    with closing(_TappedPool(arena.pool.kind)) as pool:
        tapped = Arena(arena.environment, arena.rules, pool)

        def traffic(gold: str) -> list[object]:
            pool.calls.clear()
            tapped.play(Task({**task.row, "gold": gold}, task.assets), [ODD_ACTIONS[1]])
            return list(pool.calls)

        traffic(task.gold)  # a new sandbox is sent files that it then keeps
        # However it is encoded, a gold that goes in changes what is sent.
        if traffic(task.gold) == traffic(task.gold) != traffic(task.gold + " "):
            yield "the gold is sent into the model's sandbox"


CHECKS: Sequence[Callable[[Arena, Task], Iterator[str]]] = (
    _tells_right_from_wrong,
    _scores_alike,
    _survives_odd_actions,
    _keeps_the_gold_secret,
)


class _TappedPool(Pool):
    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.calls: list[object] = []

    def take(self, spec: SandboxSpec, fresh: bool = False) -> Sandbox:
        sandbox = super().take(spec, fresh)
        return sandbox if isinstance(sandbox, _Tap) else _Tap(sandbox, self.calls)


class _Tap:
    def __init__(self, sandbox: Sandbox, calls: list[object]) -> None:
        self._sandbox = sandbox
        self._calls = calls

    def call(self, method: str, /, **arguments: Any) -> Any:
        self._calls.append((method, arguments))
        return self._sandbox.call(method, **arguments)

    def close(self) -> None:
        self._sandbox.close()
