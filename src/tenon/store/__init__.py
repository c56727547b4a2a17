"""The SQLite database: its schema, its migrations and the conversation log."""
