"""A Python function as a model."""

from collections.abc import Callable

from intercode_hf.errors import InputError
from intercode_hf.models.base import Reply, Request
from intercode_hf.models.text import transcript


class FunctionModel:
    concurrency = 1  # nothing says that the user's function is thread-safe

    def __init__(self, fn: Callable[[str], str | None]) -> None:
        self._fn = fn

    def complete(self, request: Request) -> Reply:
        if request.tools:
            raise InputError(
                "A function cannot call tools. Use a text strategy such as `react`, "
                "or a local or hosted model that supports tool calling."
            )
        text = self._fn(transcript(request.messages))
        if not isinstance(text, str | None):
            raise InputError(f"The model function must return a string, not {type(text).__name__}.")
        return Reply(text=text or "")

    def close(self) -> None:
        """A running function cannot be interrupted."""
