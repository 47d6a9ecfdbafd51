"""One read-only query on a SQLite database."""

from __future__ import annotations

import os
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


def inside_workspace(path: str) -> Path:
    """Links are resolved first, so that one cannot lead out."""
    workspace = Path(os.environ["SKILL_WORKSPACE"]).resolve()
    target = (workspace / path.removeprefix("workspace/")).resolve()
    if not target.is_relative_to(workspace) or path.startswith("~"):
        raise PermissionError(f"{path} is outside workspace/, the only folder that this skill uses")
    return target


def allow_reading(action: int, subject: str | None, *_: object) -> int:
    is_reading = action in READING or (action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in READING_PRAGMAS)
    # SQLite asks this for itself when a query first uses json_each or a full-text table.
    is_internal = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if is_reading or is_internal else sqlite3.SQLITE_DENY


def labels(names: list[str]) -> list[str]:
    """A join may give two columns one name, and both must survive."""
    return [name if name not in names[:at] else f"{name}:{names[:at].count(name) + 1}" for at, name in enumerate(names)]


def run(database: str, sql: str = "") -> dict[str, object]:
    file = inside_workspace(database)
    if not file.is_file():
        raise FileNotFoundError(f"there is no database {database} in workspace/")
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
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
