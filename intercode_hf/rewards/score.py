from collections.abc import Sequence
from dataclasses import dataclass

from intercode_hf.text import clip

MOST_PARTIAL_CREDIT = 0.9
MAX_DIFFERENCES = 20


@dataclass(frozen=True)
class Score:
    """A reward, why it was given, and what differed from the gold: files, lines, rows or tests."""

    reward: float
    reason: str
    differences: tuple[str, ...] = ()

    @property
    def success(self) -> bool:
        return self.reward == 1


def partial(share: float, reason: str, differences: Sequence[str] = ()) -> Score:
    """The score of a wrong answer, of which `share` is right. It stays clear of 1."""
    shown = tuple(clip(difference, 300) for difference in differences[:MAX_DIFFERENCES])
    return Score(round(MOST_PARTIAL_CREDIT * share, 4), clip(reason, 300), shown)


def overlap(shared: int, ours: int, theirs: int) -> float:
    """Intersection over union, so that printing everything earns next to nothing."""
    return shared / (ours + theirs - shared) if shared else 0.0


def mismatch(noun: str, missing: int, extra: int) -> str:
    counts = [(missing, "missing"), (extra, "extra")]
    return ", ".join(f"{count} {noun}{'s' * (count > 1)} {how}" for count, how in counts if count)
