"""Settings from the environment, then from `intercode.config` in the working folder."""

import io
import os
from pathlib import Path

from dotenv import dotenv_values

from intercode_hf.files import read_text

CONFIG_FILE = Path("intercode.config")


def setting(name: str) -> str | None:
    if value := os.environ.get(name):
        return value
    if not CONFIG_FILE.is_file():
        return None
    values = dotenv_values(stream=io.StringIO(read_text(CONFIG_FILE, max_mb=1)))
    return {key.upper(): value for key, value in values.items()}.get(name) or None


def home() -> Path:
    """The cache of downloads and built datasets."""
    return Path(setting("INTERCODE_HOME") or "~/.cache/intercode").expanduser().absolute()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
