"""The ledger's numbered migrations. Append to this list; never change a released step."""

MIGRATIONS = [
    [
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY,
            project TEXT NOT NULL,
            title TEXT NOT NULL,
            parent_id TEXT,
            forked_from TEXT,
            created REAL NOT NULL,
            updated REAL NOT NULL
        )""",
        "CREATE INDEX sessions_by_project ON sessions (project, updated)",
        """CREATE TABLE entries (
            position INTEGER PRIMARY KEY,
            id TEXT NOT NULL,
            session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
            created REAL NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX entries_by_session ON entries (session_id)",
        """CREATE TABLE leases (
            session_id TEXT PRIMARY KEY,
            token TEXT NOT NULL,
            host TEXT NOT NULL,
            pid INTEGER NOT NULL,
            expires REAL NOT NULL
        )""",
    ],
]
