"""The colours. Ordinary text keeps the terminal's own, and NO_COLOR leaves only bold and italic."""

import os

from prompt_toolkit.output import ColorDepth

_STYLES = {  # name: (dark, light)
    "accent": ("#e0a868", "#a85d12"),
    "dim": ("#8b919c", "#6b717b"),
    "faint": ("#565c66", "#b4b9c0"),
    "good": ("#8cc98a", "#2a7d37"),
    "bad": ("#ec8585", "#c0332f"),
    "doubt": ("#e3c770", "#8a6a00"),
    "strong": ("bold", "bold"),
    "chosen": ("bold #e0a868", "bold #a85d12"),
    "thought": ("italic #8b919c", "italic #6b717b"),
    "literal": ("#8fbcdb", "#1f639c"),
    "link": ("underline #8fbcdb", "underline #1f639c"),
    "added": ("#b5e3b0 on #1d3323", "#17521f on #ddf3dd"),
    "removed": ("#f2b3b0 on #3d2124", "#86201c on #fbe2e0"),
    "keyword": ("#c7a0e0", "#7d3cb0"),
    "string": ("#a5c98f", "#38722b"),
    "number": ("#e0a868", "#a85d12"),
}


def styles(theme: str) -> dict[str, str]:
    return {name: pair[theme == "light"] for name, pair in _STYLES.items()}


def editor_styles(theme: str) -> dict[str, str]:
    """Those that prompt_toolkit draws itself."""
    return {name: styles(theme)[name] for name in ("dim", "chosen")}


def resolve(setting: str, light_background: bool | None) -> str:
    """`auto` goes by what the terminal said of its background, then by COLORFGBG."""
    if setting != "auto":
        return setting
    if light_background is None:
        light_background = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return "light" if light_background else "dark"


def colour_depth() -> ColorDepth | None:
    """None leaves it to TERM."""
    true = os.environ.get("COLORTERM") in ("truecolor", "24bit")
    return ColorDepth.from_env() or (ColorDepth.TRUE_COLOR if true else None)
