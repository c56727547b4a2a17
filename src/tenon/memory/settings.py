"""The setting that memory and the code index share."""

from msgspec import Struct


class SemanticSettings(Struct, frozen=True):
    semantic: bool = False
