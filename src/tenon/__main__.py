"""The `tenon` command. It imports nothing until it can handle Ctrl+C."""

import gc
import os
import sys


def main() -> int:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    try:
        from tenon import _finder

        _finder.install()
        from tenon.frontends.start import run

        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `tenon sessions list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


# Python keeps frames in chunks of 16 KB, and maps a chunk anew each time that a call crosses into it. A loop at such an
# edge is several times slower. One frame of just over 256 KB gets a chunk of twice that, in which all later ones fit.
main.__code__ = main.__code__.replace(co_stacksize=33_000)

if __name__ == "__main__":
    sys.exit(main())
