"""Reads from a gold which orders and choices of rows are as right as its own."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp


@dataclass(frozen=True)
class Ordering:
    """The gold without its LIMIT, with ties broken one way and the other, and the rows that LIMIT keeps."""

    ascending: str
    descending: str
    start: int
    stop: int | None


def read_ordering(gold: str, columns: int, dialect: str) -> Ordering | None:
    """None if the outer query neither sorts nor limits. Raises ValueError if that cannot be told."""
    try:
        query = sqlglot.parse_one(gold, dialect=dialect)
        tokens = sqlglot.tokenize(gold, dialect)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise ValueError(str(error)) from None
    order, limit, offset = (query.args.get(clause) for clause in ("order", "limit", "offset"))
    if not order and not limit:
        return None
    start = _number(offset) if offset else 0
    stop = start + _number(limit) if limit else None
    # The text is cut, not printed from the tree, which could change its meaning.
    limits = [token.start for token in tokens if token.token_type == sqlglot.TokenType.LIMIT]
    last = [token for token in tokens if token.token_type != sqlglot.TokenType.SEMICOLON][-1]
    unlimited = gold[: limits[-1] if limit else last.end + 1] + ("\n, " if order else "\nORDER BY ")
    exactly = " COLLATE BINARY" if dialect == "sqlite" else ""
    ascending, descending = (
        unlimited + ", ".join(f"{column}{exactly} {direction}" for column in range(1, columns + 1))
        for direction in ("ASC", "DESC")
    )
    return Ordering(ascending, descending, start, stop)


def _number(clause: exp.Expr) -> int:
    if not clause.expression.is_int:
        raise ValueError(f"{clause.sql()} is not a plain number")
    return int(clause.expression.to_py())
