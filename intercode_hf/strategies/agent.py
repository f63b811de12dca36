"""What a strategy works with: a model to ask, a world to act in, and a record of both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from intercode_hf.envs.base import Observation
from intercode_hf.envs.episode import Episode
from intercode_hf.models.base import Message, Model, Reply, Request, Sampling
from intercode_hf.parallel import run_all
from intercode_hf.strategies.extraction import extract_action
from intercode_hf.strategies.prompting import opening_message, user
from intercode_hf.text import clip

Counts = Literal["best", "final"]

STORED_OBSERVATION = 10_000
CHARACTERS_PER_ROW = 200
NO_ACTION = "Your reply held no action. Answer in the format that was asked for."


class Protocol(BaseModel):
    """The settings that shape a conversation."""

    model_config = ConfigDict(frozen=True)

    prompt: str | None = None  # None is the built-in opening
    show_schema: bool = False
    max_turns: int = Field(10, ge=1, le=1000)
    dialogue_limit: int | None = Field(None, ge=1)
    observation_limit: int = Field(1000, ge=1)
    row_limit: int = Field(50, ge=1)
    refine: bool = False
    budget: int | None = Field(None, ge=1)  # model calls, for a strategy that searches


class Call(BaseModel):
    messages: list[Message]
    reply: Reply


class Turn(BaseModel):
    """An `action` is run. `submit` and `skip` end the episode. `none` is a reply with no action in it."""

    kind: Literal["action", "submit", "skip", "none"] = "action"
    action: str | None = None
    observation: str = ""
    valid: bool | None = None
    reward: float | None = None


class OutOfTurns(Exception):  # noqa: N818
    """Ends a strategy that acts after its last turn."""


class Agent:
    """One episode, as a strategy sees it. The task's gold and tests are not here."""

    def __init__(self, episode: Episode, model: Model, protocol: Protocol, sampling: Sampling) -> None:
        environment = episode.environment
        view = environment.view()
        self.task = view if protocol.show_schema else replace(view, schema="")
        self.opening = opening_message(protocol.prompt, self.task, environment.briefing)
        self.examples = environment.examples
        self.shows_reward = environment.shows_reward
        self.takes_answer = environment.takes_answer
        self.protocol = protocol
        self.seed = sampling.seed
        self.sandbox_kind = episode.sandbox_kind  # for a scratch sandbox of the strategy's own
        self.calls: list[Call] = []
        self.turns: list[Turn] = []
        self.notes: dict[str, Any] = {}  # JSON data that the strategy wants saved with the episode
        self.saw_reward = False
        self._episode = episode
        self._model = model
        self._sampling = sampling
        self._ended = False

    @property
    def turns_left(self) -> int:
        return 0 if self._ended or self._episode.wrecked else self.protocol.max_turns - len(self.turns)

    def ask(
        self,
        messages: str | Sequence[Message | Mapping[str, Any]],
        *,
        stop: Sequence[str] = (),
        tools: Sequence[dict[str, Any]] = (),
    ) -> Reply:
        """Call the model with one user message, or with a conversation of `{"role": ..., "content": ...}`."""
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        kept = _within_limit([Message.model_validate(message) for message in given], self.protocol.dialogue_limit)
        # Each call has its own seed, so that asking twice gives two samples.
        sampling = self._sampling.model_copy(update={"seed": self._sampling.seed + len(self.calls)})
        reply = self._model.complete(Request(tuple(kept), sampling, tuple(stop), tuple(tools)))
        self.calls.append(Call(messages=kept, reply=reply))
        return reply

    def sample(self, prompt: str, count: int, temperature: float) -> list[Reply]:
        """Several replies to one user message, asked at once. `temperature` applies if the run's own is 0."""
        message = Message(role="user", content=prompt)

        def complete(number: int) -> Reply:
            changes = {"seed": self.seed + number, "temperature": self._sampling.temperature or temperature}
            return self._model.complete(Request((message,), self._sampling.model_copy(update=changes)))

        replies = run_all(complete, range(len(self.calls), len(self.calls) + count), self._model.concurrency)
        self.calls += [Call(messages=[message], reply=reply) for reply in replies]
        return replies

    def extract(self, reply: Reply) -> str | None:
        """The action in a reply, if there is one."""
        return extract_action(reply.text)

    def act(self, action: str | None) -> Observation:
        """Spend a turn, and get the observation as cut for the model. None is an invalid turn."""
        if self.turns_left <= 0:
            raise OutOfTurns
        if not action or not action.strip():
            self.turns.append(Turn(kind="none", observation=NO_ACTION, valid=False))
            return Observation(NO_ACTION, valid=False)
        observation = self._episode.act(action)
        self._ended = observation.done
        self.turns.append(
            Turn(action=action, observation=clip(observation.text, STORED_OBSERVATION), valid=observation.valid)
        )
        return Observation(self._cut(observation) or "(no output)", observation.valid, done=observation.done)

    def submit(self) -> None:
        """End the episode. Like `skip`, it counts as a turn if one is left."""
        self._end("submit")

    def skip(self) -> None:
        self._end("skip")

    def score(self, shown: bool = True) -> float:
        """The reward for the present state. Say `shown=False` if nothing of it reaches the model."""
        self.saw_reward |= shown
        acted = self.turns and self.turns[-1].kind != "none"
        reward = self._episode.score().reward if acted else 0.0
        if self.turns:
            self.turns[-1].reward = reward
        return reward

    def _end(self, kind: Literal["submit", "skip"]) -> None:
        if self.turns_left > 0:
            self.turns.append(Turn(kind=kind, valid=True))
        self._ended = True

    def _cut(self, observation: Observation) -> str:
        text, limit, marker = observation.text, self.protocol.observation_limit, ""
        if observation.rows is not None:
            shown = observation.rows[: self.protocol.row_limit]
            text, limit = f"[{', '.join(shown)}]", CHARACTERS_PER_ROW * self.protocol.row_limit
            if len(shown) < len(observation.rows):
                marker = f"\n[Cut: {len(shown)} of {len(observation.rows):,} rows shown]"
        if len(text) > limit:
            text, marker = text[:limit], f"\n[Cut: {limit:,} of {len(observation.text):,} characters shown]"
        return text + marker


def _within_limit(messages: list[Message], limit: int | None) -> list[Message]:
    """The instructions, the task, and the last `limit` messages. A tool's result keeps the call that it answers."""
    opening = next((place + 1 for place, message in enumerate(messages) if message.role == "user"), 0)
    if limit is None or len(messages) <= limit + opening:
        return messages
    start = len(messages) - limit
    while messages[start].role == "tool" and start > opening:
        start -= 1
    if opening and messages[start].role == "user":  # some chat templates refuse two of these in a row
        joined = user(f"{messages[opening - 1].content}\n\n{messages[start].content}")
        return [*messages[: opening - 1], joined, *messages[start + 1 :]]
    return messages[:opening] + messages[start:]
