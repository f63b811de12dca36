"""The InterCode benchmark for coding agents, on the Hugging Face stack."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from intercode_hf.catalog import load_tasks
    from intercode_hf.errors import InterCodeError
    from intercode_hf.runs.generate import generate_intercode
    from intercode_hf.runs.live import make_env
    from intercode_hf.runs.scoring import test_intercode

__all__ = ["InterCodeError", "generate_intercode", "load_tasks", "make_env", "test_intercode"]

# Each name is imported when first used, so that the command line starts quickly.
_HOMES = {
    "InterCodeError": "errors",
    "generate_intercode": "runs.generate",
    "load_tasks": "catalog",
    "make_env": "runs.live",
    "test_intercode": "runs.scoring",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
