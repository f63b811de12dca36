"""A model behind Hugging Face Inference Providers or any OpenAI-compatible server."""

import re
import threading
import time
from email.utils import mktime_tz, parsedate_tz

import httpx2
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from intercode_hf.errors import InputError, ModelError
from intercode_hf.models.base import Reply, Request
from intercode_hf.models.chat_api import chat_arguments, read_completion
from intercode_hf.models.endpoint import Endpoint

ATTEMPTS = 10
FIRST_BACKOFF_SECONDS = 0.25  # doubles up to 16 times this, with jitter
LONGEST_RETRY_AFTER_SECONDS = 600

# Servers share no status or code for these, only words.
_TOO_LONG = re.compile(r"context.(length|size|window)|too (long|large|many tokens)|tokens.*must be <=", re.I)
_FILTERED = re.compile(r"content.(filter|policy)|invalid_prompt", re.I)
_BAD_TOOL_CALL = re.compile(r"tool_use_failed|error parsing tool call")
_UNSUPPORTED = re.compile(r"Unsupported (?:parameter|value): '(max_tokens|stop|temperature|top_p)'")


class _TransientError(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class HostedModel:
    concurrency = 32

    def __init__(self, name: str, *, base_url: str | None = None, provider: str | None = None) -> None:
        self._name = name
        self._endpoint = Endpoint(base_url, provider)
        self._closed = threading.Event()
        self._was_reached = False
        self._has_replied = False
        self._refused: frozenset[str] = frozenset()

    def complete(self, request: Request) -> Reply:
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_pause,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request)
        except _TransientError as error:
            raise ModelError(f"No reply from {self._endpoint.label} in {ATTEMPTS} attempts: {error}") from None

    def close(self) -> None:
        self._closed.set()

    def _sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _attempt(self, request: Request) -> Reply:
        if self._closed.is_set():
            raise ModelError("The model was closed.")
        arguments = chat_arguments(request, self._refused)
        # `from None` throughout: the library's errors quote the URL, credentials and all.
        try:
            completion = self._endpoint.chat_completion(model=self._name, **arguments)
            reply = read_completion(completion, request.stop)
        except httpx2.HTTPStatusError as error:
            self._was_reached = True
            if _BAD_TOOL_CALL.search(error.response.text):  # the model's own mistake, which must cost it a turn
                return Reply()
            if (unsupported := _UNSUPPORTED.search(error.response.text)) and unsupported[1] in arguments:
                return self._attempt_without(unsupported[1], request)
            raise self._refusal(error.response) from None
        except httpx2.RequestError as error:
            raise self._connection_failure(error) from None
        except (ValueError, TypeError, LookupError, AttributeError):
            self._was_reached = True
            raise _TransientError("the answer was not a chat completion.") from None
        self._was_reached = self._has_replied = True
        if arguments.get("stop") and reply.reasoning and not (reply.text or reply.tool_calls or reply.truncated):
            return self._attempt_without("stop", request)  # some servers stop inside the reasoning
        return reply

    def _attempt_without(self, argument: str, request: Request) -> Reply:
        """For reasoning models. A setting is never dropped if the results would then misstate it."""
        if getattr(request.sampling, argument, 1) != 1:
            raise InputError(f"{self._name} takes no {argument} but 1. Add --{argument.replace('_', '-')} 1.") from None
        self._refused |= {argument}
        return self._attempt(request)

    def _connection_failure(self, error: httpx2.RequestError) -> Exception:
        cause = self._endpoint.redact(f"{type(error).__name__}: {error}")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) and not self._was_reached:
            return InputError(f"Nothing answers at {self._endpoint.label} ({cause}). Check the address.")
        self._was_reached = True
        return _TransientError(cause)

    def _refusal(self, response: httpx2.Response) -> Exception:
        status, server, key_name = response.status_code, self._endpoint.label, self._endpoint.key_name
        if status == 401:  # the body is left out, since some servers quote part of the key
            return InputError(f"{server} refused the key (HTTP 401). Check {key_name}.")
        said = f"HTTP {status} {' '.join(self._endpoint.redact(response.text).split())[:400]}".strip()
        if status == 402 or "insufficient_quota" in said:
            return InputError(f"The account at {server} is out of credit: {said}")
        if status in (408, 429) or status >= 500:
            wait = _retry_after(response.headers.get("Retry-After", ""))
            if wait > LONGEST_RETRY_AFTER_SECONDS:
                return ModelError(f"{server} asks for a wait of {wait:.0f} s; rerun later: {said}")
            return _TransientError(said, wait)
        if status == 413 or _TOO_LONG.search(said):
            return ModelError(f"The conversation and the token limit do not fit the model's context: {said}")
        if _FILTERED.search(said) or (self._has_replied and status in (400, 422)):
            return ModelError(f"{server} refused this request: {said}")
        return InputError(f"{server} refused model {self._name!r}. Check the name, the address and {key_name}: {said}")


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    backoff = wait_random_exponential(FIRST_BACKOFF_SECONDS, max=16 * FIRST_BACKOFF_SECONDS)
    return backoff(state) + (error.retry_after if isinstance(error, _TransientError) else 0)


def _retry_after(header: str) -> float:
    """Seconds to wait; the header holds either those or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    date = parsedate_tz(header)
    return max(0, mktime_tz(date) - time.time()) if date else 0
