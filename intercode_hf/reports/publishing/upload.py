"""A change to one repository, wherever that repository is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from intercode_hf.built import CARD
from intercode_hf.errors import InputError
from intercode_hf.files import read_bytes, write_atomically
from intercode_hf.reports.publishing.cards import Card

MAX_CARD_MB = 8

Changes = Mapping[str, bytes | None]  # None deletes the file


@dataclass(frozen=True)
class Contents:
    """What a repository holds before the change."""

    place: str
    names: list[str]
    fetch: Callable[[str], Path]

    def card(self) -> Card:
        content = read_bytes(self.fetch(CARD), MAX_CARD_MB) if CARD in self.names else b""
        return Card(content, f"The {CARD} of {self.place}")

    def check_ours(self, sign: str) -> None:
        """Before a card is replaced whole. `sign` is a file that only we would have put here."""
        if sign not in self.names and self.card().body.strip():
            raise InputError(f"{self.place} holds something else, and its {CARD} would be lost. Choose another place.")


@dataclass(frozen=True)
class Upload:
    kind: Literal["model", "dataset", "space"]
    repository: str
    title: str
    changes: Callable[[Contents], Changes]


def write_to_folder(upload: Upload, folder: Path) -> list[Path]:
    """The folder stands for the repository, so a card that is already in it is updated."""
    places = ("*", "data/*", "data/*/*", "assets/*")
    names = [path.relative_to(folder).as_posix() for place in places for path in folder.glob(place) if path.is_file()]
    changes = upload.changes(Contents(str(folder), names, folder.joinpath))
    for name, content in changes.items():
        if content is None:
            (folder / name).unlink()
        else:
            write_atomically(folder / name, content)
    return [folder / name for name, content in changes.items() if content is not None]
