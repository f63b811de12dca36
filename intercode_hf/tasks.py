"""A task, its id, and the part of it that a model may see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from intercode_hf.errors import InputError

Rules = Literal["strict", "paper"]
RULES: tuple[Rules, ...] = ("strict", "paper")
SAFE_NAME = re.compile(r"\w[\w.-]{0,150}")  # usable as a file name anywhere


def task_id(*prefix: str, number: int) -> str:
    return "-".join([*prefix, f"{number:04d}"])


@dataclass(frozen=True, eq=False)
class Task:
    """One row of a dataset. `task["column"]` reads any column."""

    row: Mapping[str, Any]
    assets: Path  # the folder of file systems and databases that travels with the dataset

    @property
    def task_id(self) -> str:
        return str(self.row["task_id"])

    @property
    def query(self) -> str:
        return str(self.row["query"])

    @property
    def gold(self) -> str:
        return str(self.row["gold"])

    def __getitem__(self, column: str) -> Any:
        return self.row.get(column)

    def asset(self, column: str) -> Path:
        """The file that `column` names."""
        name = str(self[column])
        if not SAFE_NAME.fullmatch(name) or not (path := self.assets / name).is_file():
            raise InputError(f"{self.task_id} needs the file {name!r}, which {self.assets} lacks. Build it again.")
        return path


@dataclass(frozen=True)
class TaskView:
    """All that a strategy or a model may know of a task: no gold and no tests."""

    task_id: str
    query: str
    language: str
    schema: str = ""
    signature: str = ""
