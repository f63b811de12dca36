"""An episode whose actions come from a trainer. It is prompted, cut and limited as the harness's own are."""

from typing import Any

from pydantic import ValidationError

from intercode_hf.envs.base import Observation
from intercode_hf.envs.episode import Arena
from intercode_hf.errors import InputError, first_problem
from intercode_hf.models.base import Sampling
from intercode_hf.runs.playing import Baseline
from intercode_hf.strategies.agent import Agent, Protocol
from intercode_hf.tasks import Task


def checked_protocol(**settings: Any) -> Protocol:
    try:
        return Protocol(**settings)
    except ValidationError as error:
        raise InputError(f"Bad setting, {first_problem(error)}.") from None


class Rollout:
    """It holds a sandbox from its first action until it is finished or closed."""

    def __init__(self, arena: Arena, task: Task, protocol: Protocol) -> None:
        self.episode = arena.episode(task)
        self.agent = Agent(self.episode, Baseline("noop"), protocol, Sampling())

    def act(self, action: str) -> Observation:
        return self.agent.act(action.encode(errors="replace").decode())

    def finish(self) -> float:
        """The reward for the final state. The score's reason stays here, since it can reveal the gold."""
        with self.episode:
            return self.episode.score().reward

    def close(self) -> None:
        self.episode.close()
