"""A theme's colours as styles. NO_COLOR leaves only bold and italic."""

import os

from prompt_toolkit.output import ColorDepth

from tenon.features.basics.themes import Palette


def styles(palette: Palette) -> dict[str, str]:
    backgrounds = {role: f"on {palette[role]}" for role in ("added", "added_word", "removed", "removed_word")}
    return {
        **palette,
        **backgrounds,
        "strong": "bold",
        "chosen": f"bold {palette['accent']}",
        "thought": f"italic {palette['dim']}",
        "link": f"underline {palette['literal']}",
        "number": palette["accent"],
    }


def editor_styles(palette: Palette) -> dict[str, str]:
    """Those that prompt_toolkit draws itself."""
    return {name: styles(palette)[name] for name in ("dim", "chosen")}


def is_light(reported: bool | None) -> bool:
    """By what the terminal said of its background, or else by COLORFGBG."""
    if reported is None:
        return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return reported


def colour_depth() -> ColorDepth | None:
    """None leaves it to TERM."""
    true = os.environ.get("COLORTERM") in ("truecolor", "24bit")
    return ColorDepth.from_env() or (ColorDepth.TRUE_COLOR if true else None)
