"""What a Bash task asks for, as far as it decides how two outputs are compared."""

import re
from dataclasses import dataclass
from functools import cached_property

ASKS_FOR_ORDER = re.compile(r"\b(sort\w*|order\w*|revers\w*|alphabetical\w*|(a|de)scending)\b", re.IGNORECASE)
ASKS_FOR_DETAILS = re.compile(
    r"\b(sizes?|usage|count\w*|number|lines?|md5\w*|\w*sums?|hash\w*|digest|permissions?|owner\w*|detail\w*|"
    r"long|information|stats|\w*time\w*|dates?|contents|format|differ\w*|type)\b",
    re.IGNORECASE,
)
ASKS_FOR_SPELLING = re.compile(
    r"\b((full|absolute|relative) path|base ?name|without (\w+ ){0,2}(director|folder|path))", re.IGNORECASE
)
ASKS_FOR_SPACING = re.compile(
    r"\b((blank|empty|new|single|one|separate|per) ?lines?|white ?spaces?|spaces|tabs?|(indent|join|wrap)\w*)\b",
    re.IGNORECASE,
)
MEASURES_SIZE = re.compile(r"\b(du|df|ls|stat|sizes?|usage|space|\w*bytes)\b", re.IGNORECASE)
GATHERS_ITEMS = re.compile(r"\b(find|ls|du|env|printenv|sort|getent|dpkg)\b|\bgrep\s+-\w*[rR]|/\S*\*")
SORTS_BY_NUMBER = re.compile(r"\bsort\b[^|;&]* -\w*[nhg]|\bls\s+-\w*S")


@dataclass(frozen=True)
class Question:
    words: str
    gold: str
    paths: frozenset[str] = frozenset()  # every path in the task's file system

    @cached_property
    def order_matters(self) -> bool:
        """The lines of a text have an order. Things gathered from here and there have one only if asked."""
        return bool(ASKS_FOR_ORDER.search(self.words)) or not GATHERS_ITEMS.search(self.gold)

    @cached_property
    def allows_ties(self) -> bool:
        return bool(SORTS_BY_NUMBER.search(self.gold))

    @cached_property
    def wants_details(self) -> bool:
        """Whether naming the right files is not enough."""
        return bool(ASKS_FOR_DETAILS.search(self.words))

    @cached_property
    def fixes_spelling(self) -> bool:
        return bool(ASKS_FOR_SPELLING.search(self.words))

    @cached_property
    def spacing_matters(self) -> bool:
        return bool(ASKS_FOR_SPACING.search(self.words))

    @cached_property
    def measures_size(self) -> bool:
        return bool(MEASURES_SIZE.search(f"{self.words} {self.gold}"))

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Each path from any of its folders on. Output is split at spaces, so a path ends at its first."""
        parts = [path.split(" ")[0].strip("/").split("/") for path in self.paths]
        return frozenset("/".join(path[start:]) for path in parts for start in range(len(path)))

    @cached_property
    def _mentioned(self) -> frozenset[str]:
        return frozenset(bare_path(word.rstrip(".,:;?")) for word in re.split(r"[\s\"'`()]+", self.words))

    def is_path(self, token: str) -> bool:
        return bare_path(token) in self.spellings

    def mentions(self, token: str) -> bool:
        return bare_path(token) in self._mentioned


def bare_path(token: str) -> str:
    """`/a/b`, `./a/b/` and `'a//b'` are all `a/b`."""
    return "/".join(part for part in token.strip("'\"‘’").split("/") if part not in ("", "."))  # noqa: RUF001
