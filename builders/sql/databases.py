"""Making SQLite databases, and the columns with which a task names one."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from intercode_hf.builders.recipe import Row, Workshop
from intercode_hf.errors import InputError

TABLES_AND_COLUMNS = """
    SELECT tables.name, group_concat(columns.name, ', ')
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type IN ('table', 'view') AND tables.name NOT LIKE 'sqlite!_%' ESCAPE '!'
    GROUP BY tables.name
"""


def store_database(workshop: Workshop, name: str, content: bytes, made_from: object = None) -> Row:
    stored = workshop.store(re.sub(r"\W", "_", name)[:80] + ".sqlite", content, made_from)
    try:
        with closing(sqlite3.connect((workshop.assets / stored).as_uri() + "?immutable=1", uri=True)) as connection:
            schema = "\n".join(f"{table}({columns})" for table, columns in connection.execute(TABLES_AND_COLUMNS))
    except sqlite3.Error as error:
        raise InputError(f"The database {name} cannot be read: {error}.") from None
    return {"db": name, "group": name, "database": stored, "schema": schema}


def from_script(script: str) -> bytes:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # so that the script can write no file
        connection.executescript(script)
        return connection.serialize()


def from_mysql_dump(dump: str) -> Iterator[tuple[str, bytes]]:
    """Each database of a mysqldump, on SQLite. Text compares without regard to case, as it does in MySQL."""
    import sqlglot
    from sqlglot import exp

    _, *sections = re.split(r"^USE `(\w+)`;$", dump, flags=re.MULTILINE)
    for name, section in zip(sections[::2], sections[1::2], strict=True):
        statements = []
        for text in re.findall(r"^(?:CREATE TABLE|INSERT INTO) .*?;$", section, re.MULTILINE | re.DOTALL):
            statement = sqlglot.parse_one(text, dialect="mysql")
            if isinstance(statement, exp.Insert):
                statements.append(statement.sql("sqlite"))
                continue
            parts = []
            for part in statement.this.expressions:
                if isinstance(part, exp.ColumnDef) and part.kind:
                    is_text = part.kind.is_type(*exp.DataType.TEXT_TYPES, "mediumtext", "longtext")
                    required = " NOT NULL" * bool(part.find(exp.NotNullColumnConstraint))
                    kind = part.kind.sql("mysql").lower()
                    parts.append(f'"{part.name}" {kind}{required}{" COLLATE NOCASE" * is_text}')
                elif key := part.find(exp.PrimaryKey, exp.ForeignKey):
                    # MySQL can index the first characters of a column, as in `name`(20).
                    parts.append(re.sub(r'"\(\d+\)', '"', key.sql("sqlite")))
            statements.append(f'CREATE TABLE "{statement.this.this.name}" ({", ".join(parts)})')
        yield name, from_script(";\n".join(statements))
