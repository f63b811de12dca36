"""The one way to run and score an episode. The command line, the metric, the audit and training all use it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self, TypeVar

from intercode_hf.envs.base import AnyEnvironment, Observation
from intercode_hf.errors import GoldUnavailableError, SandboxError
from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.pool import Pool
from intercode_hf.sandbox.spec import Sandbox, SandboxDiedError
from intercode_hf.tasks import Rules, Task

Result = TypeVar("Result")

MAX_ACTION_BYTES = 100_000
CACHED_REFERENCES = 4096
WRECKED = "the model's actions destroyed the sandbox, twice over"


class Arena:
    """Makes episodes of one environment under one set of rules, and remembers what each task's gold did."""

    def __init__(self, environment: type[AnyEnvironment], rules: Rules, pool: Pool, **spec_changes: Any) -> None:
        self.environment = environment
        self.rules = rules
        self.pool = pool
        self.spec_changes = spec_changes
        self.find_reference = lru_cache(CACHED_REFERENCES)(self._find_reference)

    def episode(self, task: Task) -> "Episode":
        return Episode(self, task)

    def warm_up(self, task: Task) -> None:
        """Start a sandbox now, so that a lack of one stops a run before it begins."""
        spec = self.episode(task).spec
        for _ in range(2):  # as in an episode, one death is forgiven
            try:
                return self.pool.give_back(spec, self.pool.take(spec))
            except SandboxDiedError as error:
                death = str(error)
        raise SandboxDiedError(f"{death}, twice as it started. Run again, or try `intercode doctor`.")

    def play(self, task: Task, actions: Sequence[str]) -> Any:
        """The outcome of actions that we trust, such as a gold."""
        with Episode(self, task, judged=False) as episode:
            for action in actions:
                episode.act(action)
            return episode.outcome()

    def score(self, task: Task, actions: Sequence[str]) -> Score:
        with self.episode(task) as episode:
            for action in actions:
                episode.act(action)
            return episode.score()

    def reference(self, task: Task) -> Any:
        found = self.find_reference(task)
        if isinstance(found, GoldUnavailableError):
            raise GoldUnavailableError(*found.args)
        return found

    def _find_reference(self, task: Task) -> Any:
        try:
            return self.environment.create(task, self.rules).reference(partial(self.play, task))
        except GoldUnavailableError as error:
            return error.with_traceback(None)


class _WreckedError(SandboxError):
    """Only a gold's episode lets this out, and then the fault is ours."""


class Episode:
    """One attempt at one task. It takes a sandbox when it first needs one."""

    def __init__(self, arena: Arena, task: Task, judged: bool = True) -> None:
        self.task = task
        self.environment = arena.environment.create(task, arena.rules)
        self.spec = self.environment.spec()
        if arena.spec_changes:
            self.spec = replace(self.spec, **arena.spec_changes)
        self.sandbox_kind = arena.pool.kind
        self.wrecked = False
        self._arena = arena
        self._judged = judged
        self._done = False
        self._sandbox: Sandbox | None = None
        self._actions: list[str] = []
        self._progress = -1  # how many actions the present sandbox has survived

    def act(self, action: str) -> Observation:
        if self._done:
            return Observation("[Not run: the episode is over]", valid=False, done=True)
        if len(action.encode(errors="replace")) > MAX_ACTION_BYTES:
            return Observation(f"[Not run: an action may have at most {MAX_ACTION_BYTES:,} bytes]", valid=False)
        try:
            observation = self._perform(lambda sandbox: self.environment.act(sandbox, action))
        except _WreckedError:
            return Observation("[The sandbox was destroyed]", valid=False)
        self._actions.append(action)
        self._progress += 1
        self._done = observation.done
        return observation

    def outcome(self) -> Any:
        return self._perform(self.environment.outcome)

    def score(self) -> Score:
        """Judge the present state. Raises GoldUnavailableError or SandboxError if that cannot be done."""
        reference = self._arena.reference(self.task)
        try:
            return self.environment.judge(self.outcome(), reference)
        except _WreckedError:
            return Score(0.0, WRECKED)

    def close(self) -> None:
        if self._sandbox is None:
            return
        try:
            self.environment.finish(self._sandbox)
        except SandboxDiedError:
            self._discard()
        else:
            self._arena.pool.give_back(self.spec, self._sandbox)
            self._sandbox = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, step: Callable[[Sandbox], Result]) -> Result:
        """Do one step. If the sandbox dies, replay the episode in a new one, once."""
        deaths: list[int] = []
        fresh = False
        while not self.wrecked:
            try:
                result = step(self._sandbox or self._open(fresh))
            except BaseException as error:
                self._discard()
                if not isinstance(error, SandboxDiedError):
                    raise
                if fresh or self._progress >= 0:  # a warm one may have been dead before we came
                    deaths.append(self._progress)
                fresh = True
                if len(deaths) == 2:
                    if deaths[0] != deaths[1] or not self._empty_episode_works():
                        raise SandboxError(f"{error}, and so did its replacement. Run again.") from None
                    self.wrecked = True
            else:
                if not self.environment.holds_sandbox:
                    self.close()
                return result
        raise _WreckedError("The sandbox died twice while running the gold. Run again.")

    def _open(self, fresh: bool) -> Sandbox:
        self._progress = -1
        if self._judged:
            self._arena.find_reference(self.task)  # now, while it can use the sandbox that we are about to take
        self._sandbox = self._arena.pool.take(self.spec, fresh)
        self.environment.start(self._sandbox)
        self._progress = 0
        for action in self._actions if self.environment.holds_sandbox else ():
            self.environment.act(self._sandbox, action)
            self._progress += 1
        return self._sandbox

    def _empty_episode_works(self) -> bool:
        if self._progress < 0:
            return False
        environment = self._arena.environment.create(self.task, self._arena.rules)
        sandbox = self._arena.pool.take(self.spec, fresh=True)
        try:
            environment.start(sandbox)
            environment.outcome(sandbox)
        except SandboxDiedError:
            return False
        finally:
            sandbox.close()
        return True

    def _discard(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox is not None:
            sandbox.close()
