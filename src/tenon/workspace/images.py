"""Checks an image before it enters a conversation, where one that the service refuses would fail every request."""

import struct

from msgspec import Struct

from tenon.core.errors import ToolError, UsageError
from tenon.core.messages import Image
from tenon.workspace.files import human_size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MAX_IMAGE_BYTES = 3_750_000
"""5 MB once it is in base64, which is the most that every service takes."""
MAX_IMAGE_SIDE = 8000


class Picture(Struct, frozen=True):
    image: Image
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.image.media_type}, {self.width}×{self.height}, {human_size(len(self.image.data))}"


def image_type(data: bytes) -> str | None:
    """The type that the first 16 bytes show. A file's name is often wrong, and services check."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png"
    if data.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif"
    return "webp" if data.startswith(b"RIFF") and data[8:12] == b"WEBP" else None


def check_image(name: str, data: bytes) -> Picture:
    kind = image_type(data)
    if kind is None:
        raise ToolError(f"{name} is {'not a PNG, JPEG, GIF or WebP image' if data else 'empty, not an image'}.")
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is over {human_size(MAX_IMAGE_BYTES)}, the limit for an image. Make a smaller copy.")
    try:
        width, height, complete = {"png": _png, "jpeg": _jpeg, "gif": _gif, "webp": _webp}[kind](data)
    except struct.error:
        width, height, complete = 0, 0, False
    if not (width and height and complete):
        raise ToolError(f"{name} is a damaged or incomplete {kind.upper()} image.")
    if max(width, height) > MAX_IMAGE_SIDE:
        raise ToolError(f"{name} is {width}×{height}, over {MAX_IMAGE_SIDE} pixels a side. Make a smaller copy.")
    return Picture(Image(f"image/{kind}", data), width, height)


def attached_image(data: bytes, name: str = "an attached image") -> Image:
    """One that the user sent, so a bad one is theirs to replace."""
    try:
        return check_image(name, data).image
    except ToolError as error:
        raise UsageError(str(error)) from None


def _png(data: bytes) -> tuple[int, int, bool]:
    width, height = struct.unpack_from(">II", data, 16)
    return width, height, b"IDAT" in data and b"IEND" in data


def _gif(data: bytes) -> tuple[int, int, bool]:
    width, height = struct.unpack_from("<HH", data, 6)
    return width, height, b"\0;" in data


def _jpeg(data: bytes) -> tuple[int, int, bool]:
    at = 2
    while True:
        marker, length = struct.unpack_from(">xBH", data, at)
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # A frame header.
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height, data.find(b"\xff\xd9", at) > 0
        at += 1 if marker == 0xFF else 2 + length


def _webp(data: bytes) -> tuple[int, int, bool]:
    complete = len(data) >= struct.unpack_from("<I", data, 4)[0] + 8
    if data[12:16] == b"VP8X":
        width, height = (int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    elif data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    return width, height, complete
