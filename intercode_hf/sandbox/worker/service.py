"""The base of everything a worker can serve. Each public method is a call the harness can make."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any


class Service:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.limits = SimpleNamespace(**settings["limits"])
        self.needs_patrol = False

    def patrol(self) -> None:
        """Called between requests for as long as `needs_patrol` is set."""
