"""The gate: shell parsing, rules, modes and project trust."""
