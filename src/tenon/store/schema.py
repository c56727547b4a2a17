"""The schema, as the scripts that build it. A released script never changes; a change is one more script."""

MIGRATIONS = (
    """
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        name TEXT,
        title TEXT NOT NULL DEFAULT '',
        parent TEXT REFERENCES conversations ON DELETE CASCADE,  -- set for a subagent's conversation
        created REAL NOT NULL,
        updated REAL NOT NULL,
        UNIQUE (project, name)
    );
    CREATE INDEX conversations_by_time ON conversations (updated);
    CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;

    CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        parent INTEGER,  -- the seq of the entry that this one follows; NULL means the one just before
        kind TEXT NOT NULL,
        time REAL NOT NULL,
        body TEXT NOT NULL,  -- JSON
        UNIQUE (conversation, seq)
    );
    CREATE INDEX entries_by_kind ON entries (kind, conversation, seq);

    CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    """,
)
