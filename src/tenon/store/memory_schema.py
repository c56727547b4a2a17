"""Memory's tables. They are made on first use, so that a user who has none pays nothing at start-up."""

from typing import Literal

from tenon.store.database import Database

Kind = Literal["preference", "decision", "fact", "outcome"]

MIGRATIONS = (
    """
    CREATE TABLE facts (
        row INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        text TEXT NOT NULL,
        kind TEXT NOT NULL,
        topic TEXT NOT NULL,
        project TEXT NOT NULL,  -- the project's marks, with spaces between; empty for the user's own
        project_name TEXT NOT NULL,
        source TEXT NOT NULL,
        time REAL NOT NULL,
        digest TEXT NOT NULL,
        state TEXT NOT NULL,
        replaced_by TEXT NOT NULL,
        files TEXT NOT NULL,  -- JSON
        evidence TEXT NOT NULL  -- JSON
    );
    CREATE INDEX facts_by_project ON facts (project, state, kind, time, source);
    CREATE INDEX facts_by_digest ON facts (digest);
    CREATE INDEX facts_by_topic ON facts (topic) WHERE topic != '';
    CREATE INDEX facts_by_successor ON facts (replaced_by) WHERE replaced_by != '';

    CREATE VIRTUAL TABLE fact_words USING fts5(words, tokenize = 'porter unicode61 remove_diacritics 2');
    CREATE TABLE fact_vectors (row INTEGER PRIMARY KEY REFERENCES facts, vector BLOB NOT NULL);
    CREATE TRIGGER fact_ended AFTER UPDATE OF state ON facts WHEN new.state != 'live' BEGIN
        DELETE FROM fact_words WHERE rowid = new.row;
        DELETE FROM fact_vectors WHERE row = new.row;
    END;

    CREATE TABLE places (path TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE synced_conversations (id TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;

    CREATE VIRTUAL TABLE said USING fts5(text, tokenize = 'porter unicode61 remove_diacritics 2');
    CREATE TRIGGER said_deleted AFTER DELETE ON entries WHEN old.kind IN ('user', 'assistant') BEGIN
        DELETE FROM said WHERE rowid = old.id;
    END;
    """,
    # `said` holds stems, in which a half-typed word such as "runni" cannot be found.
    """
    CREATE VIRTUAL TABLE said_whole USING fts5(text, tokenize = 'unicode61 remove_diacritics 2');
    INSERT INTO said_whole (rowid, text) SELECT rowid, text FROM said;
    CREATE TRIGGER said_whole_deleted AFTER DELETE ON entries WHEN old.kind IN ('user', 'assistant') BEGIN
        DELETE FROM said_whole WHERE rowid = old.id;
    END;
    """,
    # `said_whole` also holds commands and the notes of approvals. The next search indexes every entry again.
    """
    CREATE TRIGGER shown_deleted AFTER DELETE ON entries WHEN old.kind IN ('displayed', 'turn') BEGIN
        DELETE FROM said_whole WHERE rowid = old.id;
    END;
    DELETE FROM state WHERE key = 'memory.indexed';
    """,
)


def prepare(db: Database) -> Database:
    db.migrate("memory", MIGRATIONS)
    return db


def holds_facts(db: Database) -> bool:
    made = db.value("SELECT 1 FROM versions WHERE part = 'memory'")
    return bool(made and db.value("SELECT 1 FROM facts LIMIT 1"))
