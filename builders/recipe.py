"""What a builder gives, and what it is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from intercode_hf.files import short_hash
from intercode_hf.sandbox.pool import Pool
from intercode_hf.tasks import Rules

Row = dict[str, Any]  # has `task_id`, `query` and `gold`; may have `difficulty`, and `defects` known beforehand
Splits = dict[str, list[Row]]


@dataclass
class Workshop:
    source: Path | None
    assets: Path  # a temporary folder
    pool: Pool
    workers: int
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each task id that cannot be built
    pinned: bool = True  # False if the source is not the one that the kept audit was made from

    def store(self, name: str, content: bytes, made_from: object = None) -> str:
        """Add a file that tasks need, and give the name for their column.

        The name has a hash of `made_from`, for content that varies harmlessly between builds, or else of the content.
        """
        digest = short_hash(content if made_from is None else made_from)
        stored = f"{Path(name).stem}-{digest}{Path(name).suffix}"
        (self.assets / stored).write_bytes(content)
        return stored


@dataclass(frozen=True)
class Recipe:
    """One config of a dataset."""

    environment: str
    collect: Callable[[Workshop], Splits]
    description: str
    license: str  # as the Hub names it
    credit: str
    rules: Rules = "strict"
    audit: Path | None = None  # findings kept in the project; without them, each build runs the audit
    keeps_defective: bool = False
    needs_source: bool = False
    redistributable: bool = True
