"""A set of case ids that lies on disk, so that a million take no more memory than a few."""

import json


class Ids:
    def __init__(self) -> None:
        # Here, so that other callers don't pay for importing it.
        import sqlite3

        # With no name, the database is a temporary file that is unlinked at once.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA cache_size = -128; PRAGMA journal_mode = OFF;"
            "CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID"
        )

    def add(self, id: str | int) -> bool:
        """Returns whether it is new."""
        insert = "INSERT OR IGNORE INTO ids VALUES (?)"
        return self._database.execute(insert, [json.dumps(id)]).rowcount == 1

    def __contains__(self, id: str | int) -> bool:
        select = "SELECT 1 FROM ids WHERE id = ?"
        return self._database.execute(select, [json.dumps(id)]).fetchone() is not None

    def close(self) -> None:
        self._database.close()
