"""Tenon as an agent for Harbor, the harness of Terminal-Bench. `scripts/terminal-bench` runs it."""
