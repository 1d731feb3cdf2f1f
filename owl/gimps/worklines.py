"""The text of a work line: reading it, and changing one field of it."""

import itertools
import math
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
)
from owl.storage import usertext

MAX_TF_FIELD = 100
EXAMPLE = "PRP=1,2,11213,-1"
FIRST_TEST_WEIGHT = 1.3  # the tests that a factor saves before a first test, with its share of double-checks

_COMMENT = re.compile(r"^\s*[;\[].*|(#|//|\\\\).*")  # `[Worker #1]` too
_VERIFY = re.compile(r"\s*VERIFY\s*=(.*)", re.IGNORECASE)
_COMMENT_AFTER_PATH = re.compile(r'^(\s*"[^"]*")|\s(#|// ).*')  # its first part skips a path in quotes
_BOUNDS = re.compile(r"(?=B[12]\s*=)(?:B1\s*=(?P<b1>[^;B]*))?(?:B2\s*=(?P<b2>[^;]*))?;")
_BARE = re.compile(r"([0-9]+|[1-9][0-9]{0,2}(?:[,.'_\s][0-9]{3}){2,3})(\s*,\s*[0-9]{2})?")  # 107,127 may be a list
_AID = re.compile(r"[0-9A-F]{32}")
_DECIMAL = r"[0-9]{1,30}\.?[0-9]*|\.[0-9]+"
_OTHER_WORK = {"PPLUS1": "P+1", "ECM": "ECM", "ECM2": "ECM"}
# The residue types as Prime95 reads them, with None for the usual one
_TYPES = {"0": None, "1": None, "2": 2, "3": 3, "4": 4, "5": None}
_TYPES_WITH_FACTORS = {"0": None, "1": 1, "2": 2, "3": 1, "4": 2, "5": None}


@dataclass(frozen=True)
class _Line:
    """[B1=n,B2=n;]keyword=[AID,][FFT2=n,]fields[,"factors"]"""

    b1: int | None
    b2: int | None
    keyword: str
    aid: str | None
    fields: list[str]
    factors: tuple[int, ...]

    def padded(self, least: int, defaults: list[str], form: str) -> list[str]:
        if not least <= len(self.fields) <= least + len(defaults):
            raise OwlError(f"its fields do not fit the form {form}")
        return self.fields + defaults[len(self.fields) - least :]

    def mersenne(self, least: int, defaults: list[str], form: str) -> tuple[int, list[str]]:
        """The exponent of 1,2,p,-1, and the fields after it."""
        k, b, exponent, c, *rest = self.padded(4 + least, defaults, form)
        if (k, b, c) != ("1", "2", "-1"):
            raise OwlError("owl tests only 2^p - 1, written 1,2,p,-1 after an optional ID of 32 hex digits")
        return _integer(exponent, "an exponent"), rest

    def pm1(self, exponent: int, tf: str, tests_saved: float) -> Pm1Assignment:
        return Pm1Assignment(exponent, self.aid, self.factors, self.b1, self.b2, None, _bits(tf), tests_saved)


def parse(line: str) -> Assignment | None:
    """The line's assignment, or None if it is blank or a comment. OwlError says why owl cannot run it."""
    if "\0" in line.strip("\0\r\n"):
        raise OwlError("it is not plain text; save the file as UTF-8")
    line = usertext.plain_text(line).strip("\0\x1a")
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
        return PrpAssignment(_integer(bare[1], "an exponent"))
    parts = _take_apart(text)
    return _KINDS[parts.keyword](parts)


def parse_bound(text: str) -> int:
    """A whole number, also in the forms 1e6, 2.5E7 and 1,000,000."""
    text = usertext.without_separators(text)
    if re.fullmatch(rf"({_DECIMAL})([eE]\+?[0-9]{{1,2}})?", text) and (value := Decimal(text)) == int(value):
        return int(value)
    raise OwlError(f"{text!r} is not a bound such as 1000000 or 1e6")


def revised(line: bytes, meaning: Assignment) -> bytes:
    """The line with the one number changed that gives it this meaning: its P-1 is done, or its lower bit level has
    risen. All else stays as it was typed."""
    values = [meaning.bit_lo] if isinstance(meaning, TfAssignment) else [0, 1]
    for text in line, usertext.plain(line).encode():  # a mark may lie inside the number
        for number, value in itertools.product(re.finditer(rb"[0-9.]+", text), values):
            candidate = b"%s%d%s" % (text[: number.start()], value, text[number.end() :])
            with suppress(OwlError):
                if parse(usertext.plain(candidate)) == meaning:
                    return candidate
    raise AssertionError(f"no field of {line!r} gives {meaning}")


def _take_apart(text: str) -> _Line:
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

    unquoted, _, quoted = rest.partition('"')
    fields = _split(unquoted)
    aid = fields.pop(0) if _AID.fullmatch(fields[0]) else None
    if not aid and fields[1:] and fields[0] in ("N/A", "0"):
        del fields[0]
    fields = [field for field in fields if not re.match(r"FFT2?\s*=", field)]
    fields = _with_whole_exponent(fields)
    quoted = quoted.removesuffix('"').strip()
    factors = sorted(_integer(factor, "a factor") for factor in _split(quoted)) if quoted else []
    return _Line(b1, b2, keyword, aid, fields, tuple(factors))


def _with_whole_exponent(fields: list[str]) -> list[str]:
    """Joins an exponent such as 148,777,061. No field of three digits can follow one: -1 does, or a bit level."""
    start = 2 if fields[:2] == ["1", "2"] else 0
    for end in range(min(len(fields), start + 4), start + 1, -1):
        if re.fullmatch(usertext.IN_THOUSANDS, exponent := ",".join(fields[start:end])):
            return [*fields[:start], exponent, *fields[end:]]
    return fields


def _prp(line: _Line) -> PrpAssignment:
    if len(line.fields) == 1:
        line = replace(line, fields=["1", "2", line.fields[0], "-1"])
    exponent, (tf, tests_saved, base, residue_type) = line.mersenne(0, ["99", "0", "3", "5"], EXAMPLE)
    pm1 = line.pm1(exponent, tf, _decimal(tests_saved, "a number of tests saved"))
    if base != "3":
        raise OwlError(f"owl tests with base 3, not {base}")
    types = _TYPES_WITH_FACTORS if line.factors else _TYPES
    if residue_type not in types:
        raise OwlError(f"{residue_type[:100]!r} is not a residue type, which is from 1 to 5")
    return PrpAssignment(exponent, line.aid, line.factors, pm1 if pm1.tests_saved else None, types[residue_type])


def _ll(line: _Line) -> LlAssignment:
    exponent, tf, pm1_done = line.padded(1, ["99", "1"], "Test=p,bits,pm1_done")
    if line.factors:
        raise OwlError("a Lucas-Lehmer test cannot use known factors; PRP= tests what they leave")
    pm1 = line.pm1(_integer(exponent, "an exponent"), tf, FIRST_TEST_WEIGHT if line.keyword == "TEST" else 1.0)
    return LlAssignment(pm1.exponent, line.aid, None if _integer(pm1_done, "0 or 1, for P-1 done") else pm1)


def _pfactor(line: _Line) -> Pm1Assignment:
    form = "Pfactor=1,2,p,-1,bits,tests_saved"
    if len(line.fields) < 4:  # p[,tf[,1 before a double-check]]
        exponent, tf, flag = line.padded(1, ["", "0"], form)
        weight = 1.0 if _integer(flag, "0 or 1") else FIRST_TEST_WEIGHT
        return line.pm1(_integer(exponent, "an exponent"), tf, weight)
    p, (tf, tests_saved) = line.mersenne(0, ["", "1"], form)
    return line.pm1(p, tf, _decimal(tests_saved, "a number of tests saved") or 1.0)


def _pminus1(line: _Line) -> Pm1Assignment:
    if any(re.fullmatch("0[0-9]{2}", field) for field in line.fields[4:]):
        raise OwlError("commas part its fields, so write its bounds without them, as in 1000000")
    exponent, (b1, b2, tf, b2_start) = line.mersenne(2, ["", "0"], "Pminus1=1,2,p,-1,B1,B2")
    bounds = parse_bound(b1), parse_bound(b2), parse_bound(b2_start) or None
    return Pm1Assignment(exponent, line.aid, line.factors, *bounds, _bits(tf))


def _cert(line: _Line) -> CertAssignment:
    exponent, (squarings,) = line.mersenne(1, [], "Cert=1,2,p,-1,squarings")
    return CertAssignment(exponent, line.aid, _integer(squarings, "a number of squarings"))


def _factor(line: _Line) -> TfAssignment:
    exponent, low, high = line.padded(2, [""], "Factor=p,bitlo,bithi")
    p, bit_lo = _integer(exponent, "an exponent"), _integer(low, "a bit level")
    if high:
        return TfAssignment(p, line.aid, bit_lo, _integer(high, "a bit level"), line.factors)
    # Level b costs 2^b / p and a test p^2, so the last level that pays grows as p^3. GIMPS goes to 77 at 120M.
    usual = int(3 * math.log2(max(p, 3)) - 3.5)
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
