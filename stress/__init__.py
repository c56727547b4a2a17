"""Seeded stress runs of the real `tenon` command. Only the model is scripted. See `python -m stress --help`."""
