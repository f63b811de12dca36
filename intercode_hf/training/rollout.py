"""An episode whose actions come from a trainer. It is prompted, cut and limited as the harness's own are."""

from typing import Any

from intercode_hf.envs.base import Observation
from intercode_hf.envs.episode import Arena
from intercode_hf.errors import checking_settings
from intercode_hf.models.base import Sampling
from intercode_hf.runs.playing import Baseline
from intercode_hf.strategies.agent import Agent, Protocol
from intercode_hf.tasks import Task
from intercode_hf.text import valid_unicode


def checked_protocol(**settings: Any) -> Protocol:
    with checking_settings():
        return Protocol(**settings)


class Rollout:
    """It holds a sandbox from its first action until it is finished or closed."""

    def __init__(self, arena: Arena, task: Task, protocol: Protocol) -> None:
        self.episode = arena.episode(task)
        self.agent = Agent(self.episode, Baseline("noop"), protocol, Sampling())

    def act(self, action: str) -> Observation:
        return self.agent.act(valid_unicode(action))

    def finish(self) -> float:
        """The reward for the final state. The score's reason stays here, since it can reveal the gold."""
        with self.episode:
            return self.episode.score().reward

    def close(self) -> None:
        self.episode.close()
