"""Changes flags in config.txt, and keeps all else in it: other flags, comments and line ends."""

import re
from collections.abc import Mapping
from pathlib import Path

from owl.cli.flags import config
from owl.cli.flags.parser import FLAGS, own_name
from owl.cli.flags.values import UsageError
from owl.storage import durable, usertext

# For each name of a flag, the field of Settings that it sets.
FIELDS = {
    name: field
    for field, flag in FLAGS.items()
    for name in [*flag.usage.partition(" ")[0].split("|"), *filter(None, [flag.undone_by])]
}
Changes = Mapping[str, str | None]  # for each flag's name: its value, "" if it takes none, or None to remove the flag


def edited(changes: Changes) -> bytes:
    """Return the content of config.txt with these changes. Raise UsageError if owl could not read that."""
    path = config.actual_file(config.CONFIG_FILE)
    content = usertext.read(path, config.MAX_BYTES)
    left = {FIELDS[name]: "" if value is None else _spelled(name, value) for name, value in changes.items()}
    lines = [_edited_line(line, left) for line in content.splitlines(keepends=True)]
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    added = [text.encode() + newline for text in left.values() if text]
    content = b"".join(lines)
    content += (newline if added and durable.missing_newline(content) else b"") + b"".join(added)
    config.parse_config(content, path)
    return content


def save(content: bytes, is_private: bool) -> Path:
    """Replace config.txt, and return its path. With `is_private`, only its owner can read it."""
    path = config.actual_file(config.CONFIG_FILE)
    if is_private:
        path.touch()
        path.chmod(0o600)
    durable.replace(path, content)
    return path


def _edited_line(line: bytes, left: dict[str, str]) -> bytes:
    """Return the line with each flag of `left` replaced. That leaves "" there, which removes any later copy."""
    text = before = config.plain_line(line.rstrip(b"\r\n"))
    words = [] if text.lstrip().startswith("!") else [*config.WORD.finditer(text)]
    for index, word in reversed([*enumerate(words)]):
        name, equals, _ = config.text_of(word).partition("=")
        if (field := FIELDS.get(own_name(name))) in left:
            end = words[index + (" " in FLAGS[field].usage and not equals)].end()
            if field == "use" and text[word.start() : end] != left[field]:  # -use accumulates
                continue
            text = text[: word.start()] + left[field] + (text[end:] if left[field] else text[end:].lstrip())
            left[field] = ""
    if text == before:
        return line
    return text.rstrip().encode() + line[len(line.rstrip(b"\r\n")) :] if text.strip() else b""


def _spelled(name: str, value: str) -> str:
    """Return the flag and its value, quoted so that they are read back as they are."""
    if " " not in FLAGS[FIELDS[name]].usage or name == FLAGS[FIELDS[name]].undone_by:
        return name
    value = usertext.plain_text(value)
    quote = "" if re.fullmatch(r"[^\s\"'#]+", value) else "'" if '"' in value else '"'
    if not value.isprintable() or (quote and quote in value):
        raise UsageError(f"{name}: config.txt cannot hold a value with a control character or both kinds of quote")
    return f"{name}{'=' if value.startswith('-') else ' '}{quote}{value}{quote}"
