"""Telling, with few system calls, that none of a repository's paths has changed."""

import os
import time

from tenon.workspace.gitstate.layout import stamp

SETTLED_NANOSECONDS = 3_000_000_000
CLOCK_TICK = 12_500_000
"""File systems stamp with a clock that ticks at least this often, unless they keep only whole seconds."""


class Stamps:
    """Most of the paths are missing, and none of those can appear without a change to the folder above it."""

    def __init__(self, paths: list[str]) -> None:
        self.times = stamp(paths)
        self._paths = paths
        present = [path for path, changed in zip(paths, self.times, strict=True) if changed]
        missing = set(paths) - set(present)
        above = {_nearest_folder(path) for path in missing}
        self._witnesses = [*present, *(above - set(present)), *filter(os.path.islink, missing)]
        self._witnessed: tuple[int, ...] | None = None

    def still_hold(self) -> bool:
        witnessed = stamp(self._witnesses)
        if witnessed == self._witnessed:
            return True
        is_settled = not could_change_unseen(witnessed)
        if stamp(self._paths) != self.times:
            return False
        self._witnessed = witnessed if is_settled and self._sees_every_folder() else None
        return True

    def _sees_every_folder(self) -> bool:
        """A folder that has appeared since would hide what appears inside it."""
        missing = (path for path, changed in zip(self._paths, self.times, strict=True) if not changed)
        return set(map(_nearest_folder, missing)) <= set(self._witnesses)


def could_change_unseen(times: tuple[int, ...]) -> bool:
    """Whether a change made now could get the same time as the newest of these."""
    newest = max(times, default=0)
    has_whole_seconds = newest % 1_000_000_000 == 0
    return time.time_ns() - newest < (SETTLED_NANOSECONDS if has_whole_seconds else CLOCK_TICK)


def _nearest_folder(path: str) -> str:
    folder = os.path.dirname(path)
    while folder != "/" and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return folder
