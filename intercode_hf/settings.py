"""Settings from the environment, then from `intercode.config` in the working folder."""

import io
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream

from intercode_hf.errors import InputError
from intercode_hf.files import read_text

CONFIG_FILE = Path("intercode.config")


def setting(name: str) -> str | None:
    return os.environ.get(name) or config_file().get(name)


def config_file() -> dict[str, str]:
    if not CONFIG_FILE.is_file():
        return {}
    values = {}
    for line in parse_stream(io.StringIO(read_text(CONFIG_FILE, max_mb=1))):
        if line.error or (line.key and (line.value is None or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", line.key))):
            # The line itself is not shown, because it may hold a token.
            number = line.original.line + len(line.original.string) - len(line.original.string.lstrip("\n"))
            raise InputError(f'{CONFIG_FILE}, line {number} is not of the form KEY="value".')
        if line.key and line.value:
            values[line.key.upper()] = line.value
    return values


def home() -> Path:
    """The cache of downloads and built datasets."""
    return Path(setting("INTERCODE_HOME") or "~/.cache/intercode").expanduser().absolute()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
