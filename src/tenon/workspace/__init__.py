"""The only way to the project's files and to processes."""
