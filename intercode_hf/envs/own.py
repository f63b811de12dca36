"""The public base of a user's environment, and the adapter that lets episodes play one."""

import base64
import inspect
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, ClassVar, TypeVar

from intercode_hf.envs.base import Example, ExampleStep, Observation, Play
from intercode_hf.envs.shell import ShellEnvironment
from intercode_hf.errors import GoldUnavailableError, InputError, InterCodeError
from intercode_hf.files import short_hash
from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.spec import Sandbox
from intercode_hf.text import clip

Result = TypeVar("Result")

CHUNK_BYTES = 90_000  # in base64, this fits in one argument of a process
STDIN_FILE = "/tmp/.stdin"
# What an action could notice, other than files: the shell's state, processes and shared memory.
TRACES = 'pwd; export -p; shopt -s dotglob; for each in /proc/[0-9]* /dev/shm/*; do echo "${each#/proc/$$}"; done'


class Environment(ABC):
    """A new kind of task. Each episode gets an instance and a clean sandbox; `self.task` is the task's row."""

    language: ClassVar[str]  # what the model is asked to write
    briefing: ClassVar[str]  # tells the model where it is and how it is judged
    image: ClassVar[Path | str] = ShellEnvironment.image  # a Dockerfile, or the name of an image
    columns: ClassVar[Mapping[str, Any]] = {}  # the type of each column that a task needs besides query and gold
    lazy_answers: ClassVar[Sequence[str]] = ()  # the audit rejects a task that one of these solves
    examples: ClassVar[Mapping[str, Sequence[tuple[str, str, str]]]] = {}  # query: (thought, action, observation)s

    task: Mapping[str, Any]
    _run: Callable[[str, str, float | None], CompletedProcess[str]] | None = None

    def start(self) -> None:  # noqa: B027
        """Prepare the sandbox, before the first action."""

    @abstractmethod
    def act(self, action: str) -> Observation:
        """Carry out one action, and say what the model sees."""

    @abstractmethod
    def outcome(self) -> Any:
        """Observe what is to be judged. What this does to the sandbox is undone before the next action."""

    def judge(self, outcome: Any, gold: Any) -> Score:
        """Score an outcome, given the gold's. There is no sandbox here, so this is the place for secrets."""
        return Score(1.0, "the outcome is the gold's") if outcome == gold else Score(0.0, "the gold's outcome differs")

    def run(self, command: str, *, stdin: str = "", seconds: float | None = None) -> CompletedProcess[str]:
        """Run a Bash command in the sandbox. One that hits a limit fails, and its `stderr` says so."""
        if self._run is None:
            raise InputError(f"{type(self).__name__} may call run() only in start, act and outcome.")
        return self._run(command, stdin, seconds)


@dataclass(frozen=True)
class Ending:
    last: Observation | None
    outcome: Any


class Adapter(ShellEnvironment[Ending, Any]):
    own: ClassVar[type[Environment]]

    def start(self, sandbox: Sandbox) -> None:
        super().start(sandbox)
        self.episode = self._instance()
        self.episode._run = partial(self._run, sandbox)
        self.actions: list[str] = []
        self.last: Observation | None = None
        self.disturbed = False
        _call(self.episode.start, object)

    def act(self, sandbox: Sandbox, action: str) -> Observation:
        self._undo_disturbance(sandbox)
        self.last = _call(self.episode.act, Observation, action)
        self.actions.append(action)
        return self.last

    def outcome(self, sandbox: Sandbox) -> Ending:
        self._undo_disturbance(sandbox)
        before = self._traces(sandbox)
        outcome = _call(self.episode.outcome, object)
        self.disturbed = self._traces(sandbox) != before
        return Ending(self.last, outcome)

    def reference(self, play: Play[Ending]) -> Any:
        gold = play(self.gold_actions())
        if gold.last and not gold.last.valid:
            raise GoldUnavailableError(f"the gold fails ({clip(' '.join(gold.last.text.split()), 200)})")
        try:
            score = self.judge(gold, gold.outcome)
        except InputError as error:  # one odd row must not stop a build
            raise GoldUnavailableError(f"the gold cannot be judged ({error})") from None
        if not score.success:
            raise GoldUnavailableError(f"the gold scores {score.reward:g} ({score.reason})")
        return gold.outcome

    def judge(self, outcome: Ending, reference: Any) -> Score:
        score = _call(self._instance().judge, Score, outcome.outcome, reference)
        if not (isinstance(score.reward, int | float) and 0 <= score.reward <= 1):
            raise InputError(f"{self.own.__name__}.judge gave the reward {score.reward!r}. It must be from 0 to 1.")
        return Score(float(score.reward), str(score.reason), score.differences)

    def gold_result(self, play: Play[Ending]) -> dict[str, Any]:
        gold = play(self.gold_actions())
        return {"observation": gold.last and clip(gold.last.text, 10_000), "outcome": clip(repr(gold.outcome), 10_000)}

    def _instance(self) -> Environment:
        instance = _call(self.own, Environment)  # type: ignore[type-abstract]
        instance.task = dict(self.task.row)
        return instance

    def _run(self, sandbox: Sandbox, command: str, stdin: str, seconds: float | None) -> CompletedProcess[str]:
        data = stdin.encode(errors="replace")
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = base64.b64encode(data[start : start + CHUNK_BYTES]).decode()
            self.run(sandbox, f"echo {chunk} | command -p base64 -d >>{STDIN_FILE}")
        redirect = f"exec <{STDIN_FILE}; command -p rm {STDIN_FILE}; " if data else ""
        result = self.run(sandbox, redirect + command, seconds)
        if not result.limit:
            return CompletedProcess(command, result.status, result.stdout, result.stderr)
        notice = replace(self.limits, seconds=seconds or self.limits.seconds).notice(result.limit)
        return CompletedProcess(command, result.status or 1, result.stdout, f"{notice}\n{result.stderr}")

    def _traces(self, sandbox: Sandbox) -> object:
        return self.run(sandbox, TRACES).stdout.split(), sandbox.call("changes")

    def _undo_disturbance(self, sandbox: Sandbox) -> None:
        """A program under test may have saved its hidden input, for the next action to show."""
        if self.disturbed:
            actions = self.actions
            self.start(sandbox)
            for action in actions:
                self.act(sandbox, action)


@cache
def adapt(own: type[Environment]) -> type[Adapter]:
    missing = [name for name in ("language", "briefing") if not isinstance(getattr(own, name, None), str)]
    if missing := missing + sorted(own.__abstractmethods__):
        raise InputError(f"The environment {own.__name__} must define {', '.join(missing)}.")
    try:
        examples = [Example(query, tuple(starmap(ExampleStep, steps))) for query, steps in own.examples.items()]
    except (AttributeError, TypeError):
        raise InputError(
            f"{own.__name__}.examples must map queries to lists of (thought, action, observation)."
        ) from None
    attributes = {name: getattr(own, name) for name in ("language", "briefing", "image", "lazy_answers")}
    if isinstance(own.image, Path) or own.image.endswith("Dockerfile"):
        attributes["image"] = Path(inspect.getfile(own)).parent / own.image
    with suppress(OSError, TypeError):  # a class typed into an interpreter has no file
        attributes["version"] = short_hash(Path(inspect.getfile(own)).read_bytes())
    return type(own.__name__, (Adapter,), {**attributes, "own": own, "examples": tuple(examples)})


def _call(method: Callable[..., object], returns: type[Result], *arguments: object) -> Result:
    try:
        result = method(*arguments)
    except InterCodeError:
        raise
    except Exception as error:  # the user's code may raise anything
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        cause = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
        raise InputError(f"{method.__qualname__} raised {cause}.") from error
    if not isinstance(result, returns):
        raise InputError(f"{method.__qualname__} must return {returns.__name__}, not {type(result).__name__}.")
    return result
