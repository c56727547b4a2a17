"""Where a path that is mentioned with `@` may begin and end, in prose that puts no spaces between its words."""

import re
from collections.abc import Iterator

UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef"
"""Thai, Chinese, Japanese and Korean, with their punctuation, as the inside of a character class."""
MAX_ENDINGS = 64


def beginnings(word: str) -> Iterator[str]:
    """The word up to each of its characters in such a script, the longest first, since a name may hold some too."""
    if word.isascii():
        return
    ends = [found.start() for found in re.finditer(f"[{UNSPACED}]", word) if found.start()]
    for end in reversed(ends[:MAX_ENDINGS]):
        yield word[:end]
