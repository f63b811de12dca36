"""InterCode-SQL: a read-only database, judged by the rows of the last query.

A task's `database` is a SQLite file, or a MySQL dump in which `db` names the one to use.
"""

import base64
import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from intercode_hf.envs.base import Environment, Example, ExampleStep, Observation, Play
from intercode_hf.errors import GoldUnavailableError
from intercode_hf.rewards import paper
from intercode_hf.rewards.score import Score
from intercode_hf.rewards.sql import Row, Tie, find_ties, score_rows
from intercode_hf.sandbox.spec import IMAGES, Limits, Sandbox, SandboxSpec
from intercode_hf.tasks import TaskView

LIMITS = Limits(memory_mb=256, disk_mb=2048, output_bytes=16_000_000)
SHARED = (f"{__package__}.results_service",)
SQLITE = SandboxSpec(
    IMAGES / "python.Dockerfile", f"{__package__}.sqlite_service:SQLite", SHARED, LIMITS, safe_in_process=True
)
MYSQL = SandboxSpec(
    IMAGES / "mysql.Dockerfile",
    f"{__package__}.mysql_service:MySQL",
    SHARED,
    replace(LIMITS, memory_mb=512),
    needs_docker=True,
)
CHUNK_BYTES = 4 * 2**20
# No sandbox can move a database's clock, and a rerun may agree by luck. Strings are matched to pass over them.
VOLATILE = re.compile(
    r"(?P<date>['\"]now['\"]\s*[,)]|\bcurrent_(?:date|time|timestamp)\b|\b(?:now|curdate|curtime|sysdate)\s*\("
    r"|\b(?:date|time|datetime|julianday|unixepoch)\s*\(\s*\)|\bstrftime\s*\(\s*'[^']*'\s*\))"
    r"|(?P<unstable>\b(?:rand|random|randomblob|uuid)\s*\()|'[^']*'|--.*",
    re.IGNORECASE,
)
_opened = WeakKeyDictionary[Sandbox, Path]()  # saves a round trip at every step


@dataclass(frozen=True)
class QueryResult:
    columns: Sequence[str] = ()
    rows: Sequence[Row] = ()
    printed: Sequence[str] = ()  # each row as Python prints it
    error: str | None = None


class SqlEnvironment(Environment[QueryResult, Any]):
    language = "SQL"
    briefing = (
        "You are connected to a read-only SQL database and send it one statement at a time. SHOW TABLES and "
        "DESCRIBE <table> tell you what it holds. You are judged on the rows that your last query returns, so "
        "select only the columns that are asked for."
    )
    lazy_answers = ("SELECT 0", "SELECT NULL", "SELECT 1 FROM (SELECT 1) AS one WHERE 0")
    holds_sandbox = False
    examples = (
        Example(
            "Which beehives gave more than 20 kg of honey?",
            (
                ExampleStep("List the tables.", "SHOW TABLES", "[('hives',), ('keepers',)]"),
                ExampleStep(
                    "Read the columns of hives.",
                    "DESCRIBE hives",
                    "[('label', 'text', 'NO', 'PRI', None), ('honey_kg', 'real', 'YES', '', None)]",
                ),
                ExampleStep(
                    "Select the hives above 20 kg.",
                    "SELECT label FROM hives WHERE honey_kg > 20",
                    "[('Orchard',), ('Meadow',)]",
                ),
            ),
        ),
        Example(
            "How many lighthouses are still lit?",
            (
                ExampleStep(
                    "Read the columns of lighthouses.",
                    "DESCRIBE lighthouses",
                    "[('place', 'text', 'NO', 'PRI', None), ('lit', 'int', 'NO', '', None)]",
                ),
                ExampleStep("Count the lit ones.", "SELECT count(*) FROM lighthouses WHERE lit = 1", "[(14,)]"),
            ),
        ),
    )

    last = QueryResult(error="no query was run")
    session: tuple[str, ...] = ()  # statements such as USE and SET, which another sandbox must repeat

    @cached_property
    def database(self) -> Path:
        return self.task.asset("database")

    @cached_property
    def on_mysql(self) -> bool:
        return str(self.task["database"]).endswith(".sql")

    @cached_property
    def episode_id(self) -> str:
        return uuid.uuid4().hex if self.on_mysql else ""

    def spec(self) -> SandboxSpec:
        return MYSQL if self.on_mysql else SQLITE

    def view(self) -> TaskView:
        return replace(super().view(), schema=self.task["schema"] or "")

    def start(self, sandbox: Sandbox) -> None:
        if _opened.get(sandbox) != self.database:
            while not sandbox.call("open", database=self.database.as_posix()):
                _send(sandbox, self.database)
            _opened[sandbox] = self.database

    def act(self, sandbox: Sandbox, action: str) -> Observation:
        result = sandbox.call("query", sql=action, name=self.task["db"], episode=self.episode_id, earlier=self.session)
        if "error" in result:
            self.last = QueryResult(
                error=self.spec().limits.notice(result["limit"]) if result["limit"] else result["error"]
            )
            return Observation(f"Error executing query: {self.last.error}", valid=False)
        if not result["columns"]:
            self.last = QueryResult(error="the statement returns no rows")
            self.session += (action,)
            return Observation("", valid=True)
        self.last = QueryResult(result["columns"], list(map(tuple, result["rows"])), result["printed"])
        return Observation(f"[{', '.join(self.last.printed)}]", valid=True, rows=self.last.printed)

    def outcome(self, sandbox: Sandbox) -> QueryResult:
        return self.last

    def reference(self, play: Play[QueryResult]) -> Sequence[str] | list[Tie]:
        if self.rules == "paper":
            return play([self.task.gold]).printed
        # A query's result does not depend on the sandbox, so the stored one serves.
        stored = self.task["gold_result"]
        if stored["error"]:
            raise GoldUnavailableError(f"the gold fails ({stored['error']})")
        ties = stored["ties"] or [{"rows": stored["rows"], "take": len(stored["rows"])}]
        return [Tie(list(map(tuple, json.loads(f"[{','.join(tie['rows'])}]"))), tie["take"]) for tie in ties]

    def judge(self, outcome: QueryResult, reference: Any) -> Score:
        if outcome.error is not None:
            return Score(0.0, f"the last action gave no rows: {outcome.error}"[:300])
        return (
            paper.score_rows(outcome.printed, reference)
            if self.rules == "paper"
            else score_rows(outcome.rows, reference)
        )

    def gold_result(self, play: Play[QueryResult]) -> dict[str, Any]:
        gold = play([self.task.gold])
        return {
            "columns": list(gold.columns),
            "rows": list(map(json.dumps, gold.rows)),
            "ties": [{"rows": list(map(json.dumps, tie.rows)), "take": tie.take} for tie in self._ties(gold, play)],
            "error": gold.error,
        }

    def evident_defects(self) -> list[str]:
        causes = {"date": "date: the gold reads the clock", "unstable": "unstable: the gold depends on chance"}
        return [causes[match.lastgroup] for match in VOLATILE.finditer(self.task.gold) if match.lastgroup]

    def _ties(self, gold: QueryResult, play: Play[QueryResult]) -> list[Tie]:
        """None if any order is right. If ties cannot be found, only the gold's own order is."""
        from intercode_hf.envs.sql.ordering import read_ordering

        exact_order = [Tie([row], 1) for row in gold.rows]
        try:
            ordering = read_ordering(self.task.gold, len(gold.columns), "mysql" if self.on_mysql else "sqlite")
            if ordering is None or not gold.rows:
                return []
            ascending, descending = play([ordering.ascending]).rows, play([ordering.descending]).rows
            ties = find_ties(ascending, descending, ordering.start, ordering.stop or len(ascending))
        except ValueError:
            return exact_order
        return ties if score_rows(gold.rows, ties).success else exact_order


def _send(sandbox: Sandbox, database: Path) -> None:
    size = database.stat().st_size
    with database.open("rb") as file:
        for offset in range(0, size + 1, CHUNK_BYTES):
            data = base64.b64encode(file.read(CHUNK_BYTES)).decode()
            sandbox.call("receive", name=database.name, data=data, offset=offset, last=offset + CHUNK_BYTES > size)
