"""Tenon's side of a test against a mock."""

import os
import struct
import zlib
from pathlib import Path

from tenon.core.messages import Assistant, Image, Text, User
from tenon.core.model import Request, ToolSpec
from tenon.providers.catalog import open_model
from tenon.providers.settings import ModelConfig, ModelSettings

TOOLS = [
    ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}}),
    ToolSpec("list", "List the files.", {"type": "object", "properties": {}}),
]


def png(width=1, height=1, padding=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    return Image("image/png", b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"") + bytes(padding))


def user(*parts):
    return User([Text(part) if isinstance(part, str) else part for part in parts])


def model_at(mock, name=None, **config):
    """The mock's model, wrapped as it is in use. The `serve` fixture puts the key in MOCK_KEY."""
    name = name or mock.name
    config = {"base_url": mock.url, "api_mode": mock.mode, "key_env": "MOCK_KEY"} | config
    return open_model(name, ModelSettings(models={name: ModelConfig(**config)}), Path(os.environ["TENON_HOME"]))


class Parts(list):
    def of(self, kind):
        return [part for part in self if isinstance(part, kind)]

    @property
    def reply(self):
        assert self.of(Assistant) == [self[-1]]
        return self[-1]

    @property
    def calls(self):
        return [(call.name, call.args) for call in self.reply.calls]


async def ask(model, *messages, **fields):
    request = Request(**{"system": "Be brief.", "messages": messages or [user("Hello")], "tools": TOOLS} | fields)
    return Parts([part async for part in model.stream(request)])
