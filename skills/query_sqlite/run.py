"""One read-only query on a SQLite database."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

MAX_ROWS = 200
SQLITE_RECURSIVE = 33  # Python 3.9 has no name for it.
# Opening read-only is not enough: ATTACH and VACUUM INTO would still reach other files.
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, SQLITE_RECURSIVE}
READING_PRAGMAS = {
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "foreign_key_list",
    "data_version",
}
SCHEMA = "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"


def allow_reading(action: int, subject: str | None, *_: object) -> int:
    is_reading = action in READING or (action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in READING_PRAGMAS)
    # SQLite asks this for itself when a query first uses json_each or a full-text table.
    is_internal = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if is_reading or is_internal else sqlite3.SQLITE_DENY


def labels(names: list[str]) -> list[str]:
    """A join may give two columns one name, and both must survive."""
    return [name if name not in names[:at] else f"{name}:{names[:at].count(name) + 1}" for at, name in enumerate(names)]


def address_of(file: Path) -> str:
    """To read a database in WAL mode SQLite makes files beside it, which a skill that only reads may not."""
    with file.open("rb") as header:
        is_at_rest = header.read(20)[18:] == b"\2\2" and not file.with_name(file.name + "-wal").exists()
    return f"{file.as_uri()}?mode=ro" + "&immutable=1" * is_at_rest


def run(database: str, sql: str = "") -> dict[str, object]:
    file = Path(database).resolve()
    if not file.is_file():
        raise FileNotFoundError(f"there is no database {database}")
    with closing(sqlite3.connect(address_of(file), uri=True)) as connection:
        connection.set_authorizer(allow_reading)
        if not sql.strip():
            return {"tables": dict(connection.execute(SCHEMA))}
        try:
            cursor = connection.execute(sql)
        except (sqlite3.Error, sqlite3.Warning) as error:
            if "authoriz" in str(error):
                raise PermissionError("only a query that reads is allowed") from None
            tables = "; ".join(definition for _, definition in connection.execute(SCHEMA))
            raise ValueError(f"{str(error).rstrip('.')}. The tables are: {tables[:2000]}") from None
        names = labels([column[0] for column in cursor.description or ()])
        rows = [dict(zip(names, row)) for row in cursor.fetchmany(MAX_ROWS + 1)]
    return {"rows": rows[:MAX_ROWS], **({"more_rows": True} if len(rows) > MAX_ROWS else {})}
