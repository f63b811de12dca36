"""What an environment must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from intercode_hf.rewards.score import Score
from intercode_hf.sandbox.spec import Sandbox, SandboxSpec
from intercode_hf.tasks import Rules, Task, TaskView

Outcome = TypeVar("Outcome")
Reference = TypeVar("Reference")
Play = Callable[[Sequence[str]], Outcome]  # runs actions in an episode of their own


@dataclass(frozen=True)
class Observation:
    """What an action showed. It is invalid if it failed or hit a limit."""

    text: str
    valid: bool
    rows: Sequence[str] | None = None  # a table's printed rows, so that it can be cut by rows
    done: bool = False  # the task is over, as when a right flag is submitted


@dataclass(frozen=True)
class ExampleStep:
    thought: str
    action: str
    observation: str


@dataclass(frozen=True)
class Example:
    """A worked episode for prompts. It must not be an evaluation task."""

    query: str
    steps: tuple[ExampleStep, ...]


class Environment(ABC, Generic[Outcome, Reference]):
    """One task's world for the length of an episode. Episodes lend it a sandbox and replace a dead one."""

    language: ClassVar[str]
    briefing: ClassVar[str]  # tells the model where it is and how it is judged
    examples: ClassVar[tuple[Example, ...]] = ()
    lazy_answers: ClassVar[tuple[str, ...]] = ()  # the audit rejects a task that one of these solves
    shows_reward: ClassVar[bool] = True  # whether Try Again may tell the model its reward
    takes_answer: ClassVar[bool] = False  # whether `submit <answer>` is one of its actions
    holds_sandbox: ClassVar[bool] = True  # False if the sandbox keeps nothing between actions
    version: ClassVar[str | None] = None  # a hash of a user's code, so that editing it starts a new run

    def __init__(self, task: Task, rules: Rules) -> None:
        self.task = task
        self.rules = rules

    @classmethod
    def create(cls, task: Task, rules: Rules) -> Self:
        return cls(task, rules)

    @abstractmethod
    def spec(self) -> SandboxSpec:
        """The sandbox that this task needs."""

    def start(self, sandbox: Sandbox) -> None:
        """Put the sandbox, and this object, in the task's starting state."""

    @abstractmethod
    def act(self, sandbox: Sandbox, action: str) -> Observation: ...

    @abstractmethod
    def outcome(self, sandbox: Sandbox) -> Outcome:
        """Observe what is to be judged, without disturbing the episode."""

    def finish(self, sandbox: Sandbox) -> None:
        """End whatever the episode left running."""

    @abstractmethod
    def reference(self, play: Play[Outcome]) -> Reference:
        """What outcomes are judged against. It is cached. Raises GoldUnavailableError if the gold fails."""

    @abstractmethod
    def judge(self, outcome: Outcome, reference: Reference) -> Score: ...

    @abstractmethod
    def gold_result(self, play: Play[Outcome]) -> dict[str, Any]:
        """What the gold does, even if it fails, for the dataset's column of that name."""

    def gold_actions(self) -> list[str]:
        return [self.task.gold]

    def view(self) -> TaskView:
        return TaskView(self.task.task_id, self.task.query, self.language)

    def lazy_episodes(self) -> list[list[str]]:
        return [[], *([answer] for answer in self.lazy_answers)]

    def world(self) -> Hashable | None:
        """Equal for tasks where the same actions have the same outcome, so that the audit plays a lazy answer once."""
        return None

    def evident_defects(self) -> list[str]:
        """Defects that reading the gold shows and running it might not, each as `kind: detail`."""
        return []


AnyEnvironment = Environment[Any, Any]
