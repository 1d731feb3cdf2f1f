"""Translates -use and -fft, as gpuowl and PRPLL spell them, into what `owl.gpu` takes."""

import re
from collections.abc import Sequence
from contextlib import suppress

from owl.cli.flags import peers
from owl.cli.flags.values import UsageError, shown
from owl.errors import OwlError
from owl.gpu.backend.options import Use, parse_fft, parse_use


def last_of_each_name(words: Sequence[str]) -> list[str]:
    """Return the words of -use, with only the last for each name. Raise UsageError for a word that is not known."""
    _own_use(words)
    last = {(_own_word(word) or word).partition("=")[0]: place for place, word in enumerate(words)}
    return [words[place] for place in sorted(last.values())]


def refuse_clashes(words: Sequence[str]) -> None:
    """Raise UsageError if two words of -use, such as WORKINGIN1 and WORKINGIN5, choose differently for one option."""
    try:
        _own_use(words).refuse_clashes()
    except OwlError as error:
        raise UsageError(error) from None


def use(words: Sequence[str], notes: list[str]) -> Use:
    """Return what the words of -use choose, and add a note on those that have no effect."""
    ignored = {word.partition("=")[0]: word for word in words if _own_word(word) is None}
    if ignored:
        listed = ",".join(shown(word) if name in peers.SHARED_USE_NAMES else name for name, word in ignored.items())
        remarks = "".join(
            f"; owl's {name} is now {own}" for name, (_, own) in peers.SHARED_USE_NAMES.items() if name in ignored
        )
        notes.append(f"-use {listed}: ignored, as it means nothing to owl's kernels{remarks}")
    return _own_use(words)


def fft(text: str | None, tune_types: Sequence[str], notes: list[str]) -> str | None:
    """Return owl's own form of -fft, with the number type that -tune names. Add a note on what has no effect."""
    if text is not None and not _is_own_fft(text) and (forms := _peer_forms(text)):
        given, text = text, _size_and_type(forms[0])
        outcome = (
            f"owl takes it as {text[1:]}, and the rest has no effect" if text else "owl cannot use it, and chooses"
        )
        notes.append(f"-fft {shown(given)}: {outcome}")
    if len(set(tune_types)) != 1:  # with none or several, owl tunes the fastest
        return text
    found = re.fullmatch(r"(~?)(?:[a-z][^:]*:?)?(.*)", text or "", re.IGNORECASE | re.DOTALL)
    assert found
    return f"{found[1]}{tune_types[0]}:{found[2]}" if found[2] else tune_types[0]


def _own_word(word: str) -> str | None:
    """Return the word of -use as owl spells it, or None if it has no effect."""
    name, equals, value = word.partition("=")
    if name in peers.SHARED_USE_NAMES:
        peer_values, own = peers.SHARED_USE_NAMES[name]
        return None if re.fullmatch(peer_values, value) else own + equals + value
    return None if name in peers.IGNORED_USE_NAMES else word


def _own_use(words: Sequence[str]) -> Use:
    try:
        return parse_use(filter(None, map(_own_word, words)), other_names=peers.IGNORED_USE_NAMES)
    except OwlError as error:
        raise UsageError(error) from None


def _is_own_fft(text: str) -> bool:
    with suppress(OwlError):
        return bool(parse_fft(text))
    return False


def _peer_forms(text: str) -> list[dict[str, str | None]]:
    """Return the named parts of each item of a peer's -fft list. The result is empty if any item is malformed, or if
    the text looks like a form of owl's own: `parse_fft` then says what is wrong with it."""
    if re.fullmatch(r"[^:,-]*(:[^:,]*:[^:,]*)?", text):
        return []
    items = []
    for item in text.upper().split(","):
        found = next(filter(None, (re.fullmatch(form, item) for form in peers.FFT_FORMS)), None)
        if not found or int(found.groupdict().get("type") or 0) not in peers.FFT_TYPES:
            return []
        items.append(found.groupdict())
    return items


def _size_and_type(parts: dict[str, str | None]) -> str | None:
    """Return a form such as ~ntt:4M, in which ~ lets owl take another size. Return None if owl has no such FFT."""
    number_type, size = peers.FFT_TYPES[int(parts.get("type") or 0)], parts.get("size")
    if parts.get("width"):
        width, middle, height = (_count(parts[name] or "") for name in ("width", "middle", "height"))
        size = str(2 * width * middle * height)
    with suppress(OwlError):
        if number_type and size and (shape := parse_fft(f"{number_type}:{size}").shape):
            return f"~{number_type}:{shape.size}"
    return None


def _count(text: str) -> int:
    return int(text[:-1]) * 1024 if text.endswith("K") else int(text)
