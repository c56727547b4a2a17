"""The terminal's themes. A theme gives each role a colour, and ordinary text keeps the terminal's own."""

import re
from collections.abc import Mapping

from tenon.core.errors import UsageError

Palette = Mapping[str, str]

_ROLES = (
    *("accent", "dim", "faint", "good", "bad", "doubt", "literal", "keyword", "string"),
    *("added", "added_word", "removed", "removed_word"),  # These are backgrounds.
)
_COLOURS = {
    "dark": "e0a868 8b919c 565c66 8cc98a ec8585 e3c770 8fbcdb c7a0e0 a5c98f 1d3323 2b5c36 3d2124 73303a",
    "light": "a85d12 6b717b b4b9c0 2a7d37 c0332f 8a6a00 1f639c 7d3cb0 38722b ddf3dd a9e3ae fbe2e0 f5b7b1",
    "colorblind-dark": "c7a0e0 8b919c 565c66 6cb6ff f69d50 e3d370 8fd3db c7a0e0 96d0ff 172d47 21497a 40290f 70451a",
    "colorblind-light": "7d3cb0 6b717b b4b9c0 0860ca b35900 7a6a00 0f6a73 7d3cb0 0a3069 ddeeff a8d1ff ffead1 ffc680",
    "gruvbox": "fe8019 a89984 665c54 b8bb26 fb4934 fabd2f 83a598 d3869b 8ec07c 32361a 4c5320 3c1f1e 6b2a26",
    "nord": "88c0d0 8f9bb3 4c566a a3be8c d0777f ebcb8b 81a1c1 b48ead 8fbcbb 36433f 46604b 46373f 6b434d",
    "solarized-light": "cb4b16 657b83 93a1a1 6b7d00 dc322f 946f00 268bd2 6c71c4 1f8a82 e9efc8 d3e293 fbe0d2 f6bba8",
}


def theme_names(own: Mapping[str, Palette]) -> list[str]:
    return list(dict.fromkeys(["auto", *_COLOURS, *own]))


def palette_of(name: str, own: Mapping[str, Palette], *, light: bool) -> Palette:
    """`light` is the terminal's background, which `auto` follows."""
    if name in own:
        colours = dict(own[name])
        base = palette_of(colours.pop("base", "auto"), {}, light=light)
        for role, colour in colours.items():
            if role not in base:
                raise UsageError(f"[themes.{name}] has no role {role}; the roles are base, {', '.join(_ROLES)}")
            if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
                raise UsageError(f'[themes.{name}] {role}: {colour!r} is no colour; write it as "#rrggbb"')
        return {**base, **colours}
    if name == "auto":
        name = "light" if light else "dark"
    if name not in _COLOURS:
        raise UsageError(f"there is no theme {name}; there are {', '.join(theme_names(own))}")
    return {role: f"#{colour}" for role, colour in zip(_ROLES, _COLOURS[name].split(), strict=True)}
