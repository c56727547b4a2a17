"""Images for a prompt: one that is dropped on the terminal, and the one on the clipboard."""

import os
import re
import shlex
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from tenon.core.errors import UsageError
from tenon.core.messages import Image
from tenon.workspace.process import find_program, run_program

PROGRAM_SECONDS = 10
MAX_PATH_CHARACTERS = 2000

_IMAGE_NAME = r"(?i)\.(png|jpe?g|gif|webp)['\"]?\s*\Z"
_POWERSHELL = (
    "$i = Get-Clipboard -Format Image; $m = New-Object IO.MemoryStream;"
    " $i.Save($m, [Drawing.Imaging.ImageFormat]::Png); [Convert]::ToBase64String($m.ToArray())"
)


def _from_applescript(output: bytes) -> bytes:
    return bytes.fromhex(output.decode().strip().removeprefix("«data PNGf").removesuffix("»"))


_READERS: tuple[tuple[str, list[str], Callable[[bytes], bytes]], ...] = (
    ("WAYLAND_DISPLAY", ["wl-paste", "--no-newline", "--type", "image/png"], bytes),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"], bytes),
    ("PATH", ["osascript", "-e", "the clipboard as «class PNGf»"], _from_applescript),
    ("WSL_DISTRO_NAME", ["powershell.exe", "-NoProfile", "-Command", _POWERSHELL], b64decode),
)
"""Each with the variable that it cannot work without, and the way from its output to the image."""


def dropped_images(pasted: str) -> list[str]:
    """The paths, if the text is nothing but those of image files, in any of the ways in which terminals quote them."""
    if len(pasted) > MAX_PATH_CHARACTERS or not re.search(_IMAGE_NAME, pasted):
        return []
    text = pasted.strip()
    try:
        unquoted = shlex.split(text)
    except ValueError:
        unquoted = []
    addresses = [unquote(word.removeprefix("file://")) for word in text.split()]
    readings = [[text], [unquote(text.removeprefix("file://"))], [" ".join(unquoted)], unquoted, addresses]
    return next((paths for paths in readings if paths and all(map(_is_image_file, paths))), [])


def _is_image_file(path: str) -> bool:
    return os.path.isabs(path) and '"' not in path and bool(re.search(_IMAGE_NAME, path)) and os.path.isfile(path)


async def clipboard_image() -> Image:
    from tenon.workspace.images import attached_image

    readers = [(argv, decode) for needs, argv, decode in _READERS if os.environ.get(needs) and find_program(argv[0])]
    if not readers:
        raise UsageError("found no clipboard; install wl-clipboard or xclip, or mention the image's file with @")
    for argv, decode in readers:
        done = await run_program(argv, cwd=Path("/"), timeout=PROGRAM_SECONDS)
        if done.exit == 0 and done.stdout.strip():
            return attached_image(decode(done.stdout), "clipboard image")
    raise UsageError("the clipboard holds no image; your terminal's own paste key pastes text")
