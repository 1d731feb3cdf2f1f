"""Joins and merges the lines of text files, as bytes."""

import codecs
from collections import Counter, deque

from owl.storage import durable


def unterminated(content: bytes) -> bytes:
    """Return what follows the last line end."""
    return content[max(content.rfind(b"\n"), content.rfind(b"\r")) + 1 :]


def append(content: bytes, lines: bytes) -> bytes:
    """Return `content` followed by `lines`, each line with a line end."""
    if not (lines := lines.removeprefix(codecs.BOM_UTF8)):
        return content
    return content + durable.missing_newline(content) + lines + durable.missing_newline(lines)


def is_extension(base: bytes, content: bytes) -> bool:
    """Return True if `content` is `base`, or `base` followed by further lines."""
    return content == base or (content.startswith(base) and not unterminated(base))


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Combine two edits of `base`, line by line.

    The result is `theirs` without the lines that we removed. The lines that we added take their places, or go last."""
    if is_extension(base, theirs):
        return append(ours, theirs.removeprefix(base))
    base_count, our_count = (Counter(map(_key, text.splitlines())) for text in (base, ours))
    removed, surplus = base_count - our_count, our_count - base_count
    added = deque(line for line in ours.splitlines(keepends=True) if _take_one(surplus, line))
    lines = []
    for line in theirs.splitlines(keepends=True):
        if not _take_one(removed, line):
            lines.append(line)
        elif added:
            lines.append(append(b"", added.popleft()))
    return append(b"".join(lines), b"".join(added))


def _key(line: bytes) -> bytes:
    """Return the part of a line that stays the same whichever editor saves it."""
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _take_one(counts: Counter[bytes], line: bytes) -> bool:
    """Lower the line's count, and return True if it was positive."""
    counts[_key(line)] -= 1
    return counts[_key(line)] >= 0
