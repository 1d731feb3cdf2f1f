"""Parses a work line, and changes one field of it."""

import itertools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from owl.errors import OwlError
from owl.gimps.assignments import (
    MAX_LINE_LENGTH,
    Assignment,
    CertAssignment,
    LlAssignment,
    Pm1Assignment,
    PrpAssignment,
    TfAssignment,
    VerifyAssignment,
    usual_tf_bits,
)
from owl.storage import usertext

MAX_TF_FIELD = 100
EXAMPLE = "PRP=1,2,11213,-1"
FIRST_TEST_WEIGHT = 1.3  # the tests that a factor saves before a first test, with its share of double-checks

_COMMENT = re.compile(r"^\s*[;\[].*|(#|//|\\\\).*")  # `[Worker #1]` too
_VERIFY = re.compile(r"\s*VERIFY\s*=(.*)", re.IGNORECASE)
_COMMENT_AFTER_PATH = re.compile(r'^(\s*"[^"]*")|\s(#|// ).*')  # its first part skips a path in quotes
_MFAKTC = re.compile(
    r"""\s*FACTOR\s*= (?:(?P<key>[^,]*),)? \s*M? (?P<numbers>[0-9]+ (?:\s*,\s*[0-9]+){2})
    (?: \s*(?:\#|//|\\\\).* | \s+(?P<text>[^\s,"].*) | \s* )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_BOUNDS = re.compile(r"(?=B[12]\s*=)(?:B1\s*=(?P<b1>[^;B]*))?(?:B2\s*=(?P<b2>[^;]*))?;")
_BARE = re.compile(r"([0-9]+|[1-9][0-9]{0,2}(?:[,.'_\s][0-9]{3}){2,3})(\s*,\s*[0-9]{2})?")  # 107,127 may be a list
_AID = re.compile(r"[0-9A-F]{32}", re.IGNORECASE)
_NO_AID = "N/A", "0", ""
_DECIMAL = r"[0-9]{1,30}\.?[0-9]*|\.[0-9]+"
_OTHER_WORK = {"PPLUS1": "P+1", "ECM": "ECM", "ECM2": "ECM"}
# The residue types as Prime95 reads them, with None for the usual one
_TYPES = {"0": None, "1": None, "2": 2, "3": 3, "4": 4, "5": None}
_TYPES_WITH_FACTORS = {"0": None, "1": 1, "2": 2, "3": 1, "4": 2, "5": None}

Note = Callable[[str], None]


@dataclass(frozen=True)
class _Line:
    """The parts of [B1=n,B2=n;]keyword=[AID,][FFT2=n,]fields[,"factors"]."""

    b1: int | None
    b2: int | None
    keyword: str
    aid: str | None
    fields: list[str]
    factors: tuple[int, ...]
    note: Note

    def padded(self, least: int, defaults: list[str], form: str) -> list[str]:
        """Return the fields, with defaults for those left out at the end."""
        if not least <= len(self.fields) <= least + len(defaults):
            raise OwlError(f"its fields do not fit the form {form}")
        return self.fields + defaults[len(self.fields) - least :]

    def mersenne(self, least: int, defaults: list[str], form: str) -> tuple[int, list[str]]:
        """Return the exponent of 1,2,p,-1, and the fields after it."""
        k, b, exponent, c, *rest = self.padded(4 + least, defaults, form)
        if (k, b, c) != ("1", "2", "-1"):
            raise OwlError("owl tests only 2^p - 1, written 1,2,p,-1 after an optional ID of 32 hex digits")
        return _exponent(exponent), rest

    def either_form(self, defaults: list[str], form: str) -> tuple[int, list[str]]:
        """Return the exponent, written as p or as 1,2,p,-1, and the fields after it. Note any that are left over."""
        fields = ["1", "2", self.fields[0], "-1", *self.fields[1:]] if self.is_short else self.fields
        count = 4 + len(defaults)
        p, rest = replace(self, fields=fields[:count]).mersenne(0, defaults, form)
        if extra := fields[count:]:
            if any(field.isdecimal() and int(field) > 1 and pow(2, p, int(field)) == 1 for field in extra):
                raise OwlError('known factors go in quotes, as in "5399,307687"')
            self.note(f"the extra fields at its end have no effect: {','.join(extra)[:100]!r}")
        return p, rest

    @property
    def is_short(self) -> bool:
        """True if the first field is the exponent, and not the k of k,b,n,c."""
        if len(self.fields) < 4:
            return self.fields[:2] != ["1", "2"] and bool(self.fields)
        k, _, n, *rest = self.fields
        return k != "1" and bool(re.fullmatch(r"[0-9](\.[0-9]*)?", n)) and not re.search("[-+]", "".join(rest))

    def pm1(self, exponent: int, tf: str, tests_saved: float) -> Pm1Assignment:
        return Pm1Assignment(exponent, self.aid, self.factors, self.b1, self.b2, None, _bits(tf), tests_saved)


def parse(line: str, note: Note = lambda text: None) -> Assignment | None:
    """Return the line's assignment, or None for a blank line or a comment. Raise OwlError if owl cannot run it.

    `note` is called with a remark on each part of the line that has no effect, or an unexpected one."""
    if "\0" in line.strip("\0\r\n"):
        raise OwlError("it is not plain text; save the file as UTF-8")
    line = _without_mfaktc_extras(usertext.plain_text(line).strip("\0\x1a"), note)
    text = _COMMENT.sub("", line).strip().upper()
    if not text:
        return None
    if len(text) > MAX_LINE_LENGTH:
        raise OwlError(f"it is longer than {MAX_LINE_LENGTH} characters")
    if verify := _VERIFY.match(line):
        path = _COMMENT_AFTER_PATH.sub(r"\1", verify[1]).strip().strip('"')
        if not path:
            raise OwlError("it names no file")
        return VerifyAssignment(Path(path))
    if bare := _BARE.fullmatch(text):
        return PrpAssignment(_exponent(bare[1]))
    parts = _take_apart(text, note)
    return _KINDS[parts.keyword](parts)


def parse_bound(text: str) -> int:
    """Return a whole number, which may also be written as 1e6, 2.5E7 or 1,000,000."""
    text = usertext.without_separators(text)
    if re.fullmatch(rf"({_DECIMAL})([eE]\+?[0-9]{{1,2}})?", text) and (value := Decimal(text)) == int(value):
        return int(value)
    raise OwlError(f"{text!r} is not a bound such as 1000000 or 1e6")


def revised(line: bytes, meaning: Assignment) -> bytes:
    """Return the line with one number changed, so that it parses as `meaning`. All else stays as it was typed.

    That number is the lower bit level, or the field that says whether P-1 is done: tests_saved or pm1_done."""
    values = [meaning.bit_lo] if isinstance(meaning, TfAssignment) else [0, 1]
    for text in line, usertext.plain(line).encode():  # an invisible mark may lie inside the number
        for number, value in itertools.product(re.finditer(rb"[0-9.]+", text), values):
            candidate = b"%s%d%s" % (text[: number.start()], value, text[number.end() :])
            with suppress(OwlError):
                if parse(usertext.plain(candidate)) == meaning:
                    return candidate
    raise AssertionError(f"no field of {line!r} gives {meaning}")


def _without_mfaktc_extras(line: str, note: Note) -> str:
    """Return a Factor line without the free text that mfaktc allows as its key and at its end, and others unchanged."""
    found = _MFAKTC.fullmatch(line)
    if not found:
        return line
    key = (found["key"] or "").strip()
    if re.match(rf"{usertext.IN_THOUSANDS}\s*,", f"{key},{found['numbers']}"):  # the exponent has commas
        return line
    if found["text"]:
        note(f"the text at its end has no effect: {found['text'].strip()[:100]!r}")
    if not _AID.fullmatch(key):
        _note_no_aid(key, note)
        key = "N/A"
    return f"Factor={key},{found['numbers']}"


def _take_apart(text: str, note: Note) -> _Line:
    b1 = b2 = None
    if bounds := _BOUNDS.match(text):
        b1, b2 = (
            None if bound is None else parse_bound(bound.strip().removesuffix(",").strip())
            for bound in bounds.group("b1", "b2")
        )
        text = text[bounds.end() :]
    keyword, _, rest = (part.strip() for part in text.partition("="))
    if keyword in _OTHER_WORK:
        raise OwlError(f"owl does not run {_OTHER_WORK[keyword]}")
    if keyword not in _KINDS:
        raise OwlError(f"it is not a work line such as {EXAMPLE}")
    if b2 == 0:
        _note_zero_b2("owl's choice", note)

    unquoted, _, quoted = rest.partition('"')
    fields = _split(unquoted)
    aid = fields.pop(0) if _AID.fullmatch(fields[0]) else None
    if not aid and _starts_with_other_id(fields):
        _note_no_aid(fields.pop(0), note)
    fields = [field for field in fields if not re.match(r"FFT2?\s*=", field)]
    fields = _with_whole_exponent(fields)
    quoted = re.sub(r'"\s*,\s*"', ",", quoted).removesuffix('"').strip()  # PrMers quotes each factor
    factors = sorted(_integer(factor, "a factor") for factor in _split(quoted)) if quoted else []
    return _Line(b1 or None, b2 or None, keyword, aid, fields, tuple(factors), note)  # to gpuowl, 0 is no bound


def _starts_with_other_id(fields: list[str]) -> bool:
    """Return True if the first field stands where an assignment ID would, and is too short to be one."""
    first, *rest = fields
    if not rest or first in _NO_AID:
        return bool(rest)
    if first.isdecimal():
        return len(first) < 32 and rest[:2] == ["1", "2"] and "-1" in rest[3:]
    return len(rest) >= 3 and bool(re.fullmatch("[0-9A-F]{1,31}", first))  # or else it may be a mistyped exponent


def _note_no_aid(field: str, note: Note) -> None:
    if field.upper() not in _NO_AID:
        note(f"{field[:100]!r} is not an assignment ID of 32 hex digits, so the result will have none")


def _note_zero_b2(meaning: str, note: Note) -> None:
    note(f"a B2 of 0 means {meaning}; for stage 1 alone, make B2 equal to B1")


def _with_whole_exponent(fields: list[str]) -> list[str]:
    """Join the parts of an exponent such as 148,777,061. The field after an exponent never has three digits."""
    start = 2 if fields[:2] == ["1", "2"] else 0
    for end in range(min(len(fields), start + 4), start + 1, -1):
        if re.fullmatch(usertext.IN_THOUSANDS, exponent := ",".join(fields[start:end])):
            return [*fields[:start], exponent, *fields[end:]]
    return fields


def _prp(line: _Line) -> PrpAssignment:
    exponent, (tf, tests_saved, base, residue_type) = line.either_form(["99", "0", "3", "0"], EXAMPLE)
    pm1 = line.pm1(exponent, tf, _tests_saved(tests_saved))
    if line.is_short and pm1.tests_saved >= 10:  # k,b,n without its c
        raise OwlError(f"its fields do not fit the form {EXAMPLE}")
    if base not in ("3", "0"):  # to Prime95, 0 is the usual base
        raise OwlError(f"owl tests with base 3, not {base[:100]!r}")
    types = _TYPES_WITH_FACTORS if line.factors else _TYPES
    if residue_type not in types:
        raise OwlError(f"{residue_type[:100]!r} is not a residue type, which is from 1 to 5")
    first = pm1 if pm1.tests_saved else None
    return PrpAssignment(exponent, line.aid, line.factors, first, types[residue_type], line.keyword == "PRPDC")


def _ll(line: _Line) -> LlAssignment:
    exponent, (tf, pm1_done) = line.either_form(["99", "1"], "Test=p,bits,pm1_done")
    if line.factors:
        raise OwlError("a Lucas-Lehmer test cannot use known factors; PRP= tests what they leave")
    pm1 = line.pm1(exponent, tf, FIRST_TEST_WEIGHT if line.keyword == "TEST" else 1.0)
    first = None if _integer(pm1_done, "0 or 1, for P-1 done") else pm1
    return LlAssignment(exponent, line.aid, first, line.keyword == "DOUBLECHECK")


def _pfactor(line: _Line) -> Pm1Assignment:
    exponent, (tf, tests_saved) = line.either_form(["", "0"], "Pfactor=1,2,p,-1,bits,tests_saved")
    # In the short form, old versions of Prime95 wrote 0 before a first test and 1 before a double-check.
    return line.pm1(exponent, tf, _tests_saved(tests_saved) or (FIRST_TEST_WEIGHT if line.is_short else 1.0))


def _pminus1(line: _Line) -> Pm1Assignment:
    if any(re.fullmatch("0[0-9]{2}", field) for field in line.fields[4:]):
        raise OwlError("commas part its fields, so write its bounds without them, as in 1000000")
    exponent, (b1, b2, tf, b2_start) = line.mersenne(2, ["", "0"], "Pminus1=1,2,p,-1,B1,B2")
    low, high, start, bits = parse_bound(b1), parse_bound(b2), parse_bound(b2_start), _bits(tf)
    if not high:  # Prime95 takes 100 B1, unless it has grounds to choose B2 itself
        high = 100 * low if 0 < (bits or 0) <= 50 or start > low else 0
        _note_zero_b2("100 times B1" if high else "owl's choice", line.note)
    return Pm1Assignment(exponent, line.aid, line.factors, low, high or None, start or None, bits)


def _cert(line: _Line) -> CertAssignment:
    exponent, (squarings,) = line.mersenne(1, [], "Cert=1,2,p,-1,squarings")
    return CertAssignment(exponent, line.aid, _integer(squarings, "a number of squarings"))


def _factor(line: _Line) -> TfAssignment:
    exponent, low, high = line.padded(2, [""], "Factor=p,bitlo,bithi")
    p, bit_lo = _exponent(exponent), _integer(low, "a bit level")
    if high:
        return TfAssignment(p, line.aid, bit_lo, _integer(high, "a bit level"), line.factors)
    usual = usual_tf_bits(p)
    if bit_lo >= usual:
        raise OwlError(f"it gives no upper bit level, and the usual one for this exponent is {usual}")
    return TfAssignment(p, line.aid, bit_lo, usual, line.factors)


_KINDS: dict[str, Callable[[_Line], Assignment]] = {
    "PRP": _prp,
    "PRPDC": _prp,
    "TEST": _ll,
    "DOUBLECHECK": _ll,
    "PFACTOR": _pfactor,
    "PMINUS1": _pminus1,
    "CERT": _cert,
    "FACTOR": _factor,
}


def _split(text: str) -> list[str]:
    return [field.strip() for field in text.strip().removesuffix(",").split(",")]


def _exponent(field: str) -> int:
    return _integer(field.removeprefix("M"), "an exponent")


def _tests_saved(field: str) -> float:
    return _decimal(field, "a number of tests saved")


def _bits(field: str) -> float | None:
    bits = _decimal(field, "a bit level") if field else None
    if bits and bits > MAX_TF_FIELD:
        raise OwlError(f"{field!r} is not a bit level, which is {MAX_TF_FIELD} at most")
    return bits


def _integer(field: str, meaning: str) -> int:
    return int(_expect("[0-9]+", usertext.without_separators(field), meaning))


def _decimal(field: str, meaning: str) -> float:
    return float(_expect(_DECIMAL, field, meaning))


def _expect(form: str, field: str, meaning: str) -> str:
    if not re.fullmatch(form, field):
        raise OwlError(f"{field[:100]!r} is not {meaning}")
    return field
