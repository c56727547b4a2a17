"""Capabilities. Each module or folder has a `setup(api)` and one line in `tenon.app`."""
