"""Where a hosted model's requests go, and with which key."""

from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2
from huggingface_hub import InferenceClient, get_token
from huggingface_hub.inference._common import RequestParameters

from intercode_hf.errors import InputError
from intercode_hf.settings import setting

TIMEOUT = httpx2.Timeout(600, connect=15)


def is_hugging_face(url: str) -> bool:
    parsed = httpx2.URL(url)
    ours = f".{parsed.host}".endswith((".huggingface.co", ".endpoints.huggingface.cloud"))
    return ours and parsed.scheme == "https"


class Endpoint(InferenceClient):
    """An InferenceClient with connections of its own.

    The ones that huggingface_hub shares stop at 100, and refuse even a local server in offline mode.
    """

    def __init__(self, base_url: str | None, provider: str | None) -> None:
        if base_url is not None and provider is not None:
            raise InputError("Give a base URL or a provider, not both.")
        self.label = "Hugging Face" if base_url is None else _origin(base_url)
        at_hugging_face = base_url is None or is_hugging_face(base_url)
        self.key_name = "HF_TOKEN" if at_hugging_face else "OPENAI_API_KEY"
        key = (setting(self.key_name) or (get_token() if at_hugging_face else None) or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_name} holds characters that no key has. Copy it again.")
        if base_url is None and not key.startswith("hf_"):
            raise InputError("Inference Providers need a token (hf_...). Set HF_TOKEN or run `hf auth login`.")

        # Given no key at all, InferenceClient would send the Hugging Face token to any server.
        super().__init__(base_url=base_url, provider=provider, api_key=key or "none")
        self._secrets = [key, *_credentials(base_url or "")]
        self._connections = httpx2.Client(timeout=TIMEOUT, limits=httpx2.Limits(max_connections=None))

    def redact(self, text: str) -> str:
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def _inner_post(self, request: RequestParameters, *, stream: bool = False) -> bytes:  # type: ignore[override]
        response = self._connections.post(request.url, json=request.json, headers=request.headers)
        return response.raise_for_status().content


def _origin(url: str) -> str:
    """The URL without the parts that may hold a credential."""
    try:
        parsed = httpx2.URL(url)
        if url.startswith(("http://", "https://")) and parsed.host and urlsplit(url).port != 0:
            return f"{parsed.scheme}://{parsed.netloc.decode()}"
    except (httpx2.InvalidURL, ValueError):
        pass
    raise InputError("The base URL must look like http://localhost:8000/v1 or https://host/v1.")


def _credentials(url: str) -> list[str]:
    parts = urlsplit(url)
    login = parts.password or parts.username or ""
    return [login, unquote(login), parts.query, *(value for _, value in parse_qsl(parts.query))]
