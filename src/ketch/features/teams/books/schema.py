"""The teams' tables. Append to this list; never change a released step.

`root` is the session at the top of a tree of agents. Deleting it deletes all the rest.
"""

OWNER = "teams"
_ROOT = "root TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE"
MIGRATIONS = [
    [
        f"CREATE TABLE teams (id TEXT PRIMARY KEY, {_ROOT}, body TEXT NOT NULL)",
        "CREATE INDEX teams_by_root ON teams (root)",
        f"CREATE TABLE agents (id TEXT PRIMARY KEY, {_ROOT}, body TEXT NOT NULL)",
        "CREATE INDEX agents_by_root ON agents (root)",
        f"CREATE TABLE agent_prompts (agent TEXT PRIMARY KEY, {_ROOT}, text TEXT NOT NULL)",
        f"""CREATE TABLE receipts (
            position INTEGER PRIMARY KEY,
            {_ROOT},
            agent TEXT NOT NULL,
            created REAL NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX receipts_by_agent ON receipts (agent)",
        f"""CREATE TABLE tasks (
            board TEXT NOT NULL,
            number INTEGER NOT NULL,
            {_ROOT},
            status TEXT NOT NULL,
            owner TEXT NOT NULL,
            team TEXT NOT NULL,
            held_by TEXT NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (board, number)
        )""",
        "CREATE INDEX tasks_by_status ON tasks (board, status, owner, number)",
        f"""CREATE TABLE task_blockers (
            board TEXT NOT NULL,
            task INTEGER NOT NULL,
            blocker INTEGER NOT NULL,
            {_ROOT},
            PRIMARY KEY (board, task, blocker)
        )""",
        "CREATE INDEX tasks_by_blocker ON task_blockers (board, blocker)",
        f"""CREATE TABLE mail (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            {_ROOT},
            recipient TEXT NOT NULL,
            wakes INTEGER NOT NULL,
            is_delivered INTEGER NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX mail_by_recipient ON mail (recipient, is_delivered, position)",
        "CREATE INDEX mail_by_root ON mail (root)",
    ]
]
