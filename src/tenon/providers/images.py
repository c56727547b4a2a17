"""Whether a service would take an image. One that it refuses would otherwise fail every later request."""

import struct

from tenon.core.messages import Image

MAX_IMAGE_BYTES = 3_750_000
"""5 MB once it is in base64."""
MAX_IMAGE_SIDE = 8000


def sendable(image: Image) -> Image | str:
    """The image under its real media type, or the reason why it cannot be sent."""
    try:
        kind, width, height = _measure(image.data)
    except (ValueError, struct.error):
        return "it is not a valid PNG, JPEG, GIF or WebP file"
    if len(image.data) > MAX_IMAGE_BYTES:
        return f"it is larger than {MAX_IMAGE_BYTES:,} bytes"
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        return f"it is {width} by {height} pixels, and a side may have 1 to {MAX_IMAGE_SIDE}"
    return Image(f"image/{kind}", image.data)


def _measure(data: bytes) -> tuple[str, int, int]:
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        width, height = struct.unpack_from(">II", data, 16)
        return "png", width, height
    if data.startswith((b"GIF87a", b"GIF89a")):
        width, height = struct.unpack_from("<HH", data, 6)
        return "gif", width, height
    if data.startswith(b"\xff\xd8"):
        return "jpeg", *_jpeg_size(data)
    if data[8:16] == b"WEBPVP8X":
        return "webp", int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[8:16] == b"WEBPVP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return "webp", (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if data[8:16] == b"WEBPVP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return "webp", width & 0x3FFF, height & 0x3FFF
    raise ValueError("not an image")


def _jpeg_size(data: bytes) -> tuple[int, int]:
    offset = 2
    while True:
        marker, length = struct.unpack_from(">xBH", data, offset)
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # a frame header
            height, width = struct.unpack_from(">HH", data, offset + 5)
            return width, height
        offset += 1 if marker == 0xFF else 2 + length
