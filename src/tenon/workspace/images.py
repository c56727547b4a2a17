"""Checks an image before it enters a conversation, where one that the service refuses would fail every request."""

from msgspec import Struct

from tenon.core.errors import ToolError, UsageError
from tenon.core.images import UnusableImage, read_header
from tenon.core.messages import Image
from tenon.workspace.files import human_size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Picture(Struct, frozen=True):
    image: Image
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.image.media_type}, {self.width}×{self.height}, {human_size(len(self.image.data))}"


def check_image(name: str, data: bytes) -> Picture:
    try:
        header = read_header(data)
    except UnusableImage as error:
        raise ToolError(f"{name} {error}") from None
    return Picture(Image(header.media_type, data, name), header.width, header.height)


def attached_image(data: bytes, name: str = "image") -> Image:
    """One that the user sent, so a bad one is theirs to replace."""
    try:
        return check_image(name, data).image
    except ToolError as error:
        raise UsageError(str(error)) from None
