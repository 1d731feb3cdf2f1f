"""Reads the list of known factors that -known names: an exponent and a factor to a line, as pasted or exported.

Each reading of a line is verified, so no separator can be mistaken for another."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import gmpy2
from gmpy2 import mpz

from owl.errors import OwlError
from owl.gimps import resultsfile
from owl.gimps.assignments import MAX_LINE_LENGTH, MAX_TF_EXPONENT, Assignment, Batch
from owl.storage import usertext

MAX_BYTES = 2**27
MAX_NAMED = 10  # problems
_SENTENCE = re.compile(r"\bM([0-9]+) has a (?:[0-9.]+-bit )?factor:([0-9,.' ]+)", re.IGNORECASE)
_COMMENT = re.compile(r"^(?:#|//).*|\s(?:#|//)\s.*")
# The lines of Prime95's and mfaktc's results that give a time or a summary, and lines without a digit.
_PASSED_OVER = re.compile(r"^\[[^\],]*\]$|no factor|completed P-1|found (?:a|[0-9]+) factors? (?:in|for)|^[^0-9]*$")
_POWER = re.compile(r"2 ?\^ ?([0-9][0-9,.' ]*?) ?- ?1\b")
_FIELD = re.compile(r"""[^\s,;|:=*"()\[\]]+""")
_NUMBER = re.compile(r"[Mm']?([0-9]+(?:[.'_][0-9]{3})*)(?:\.0{1,2})?\.?")  # a spreadsheet may add ' or .00
_SCIENTIFIC = re.compile(r"[0-9](?:\.[0-9]+)?E\+?[0-9]{1,3}", re.IGNORECASE)
_JSON_KEYS = "factor", "factors", "known-factors"
_SHOWN = 60  # characters of a line or a number

Factors = Mapping[int, tuple[int, ...]]  # by exponent


@dataclass
class Known:
    factors: dict[int, tuple[int, ...]] = field(default_factory=dict)  # ascending, and no two share a prime
    problems: list[str] = field(default_factory=list)  # the first few
    problem_count: int = 0

    def add(self, exponent: int, factor: int) -> None:
        self.factors[exponent] = merged(self.factors.get(exponent, ()), (factor,))

    def complain(self, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MAX_NAMED:
            self.problems.append(problem)


def factors_for(path: Path | None, work: Assignment) -> Factors:
    """Return the factors that the list, if there is one, has for the exponents of this work."""
    listed = load(path.absolute()).factors if path else {}
    return {p: listed[p] for p in (work.exponents if isinstance(work, Batch) else [work.exponent]) if p in listed}


def merged(factors: tuple[int, ...], more: tuple[int, ...]) -> tuple[int, ...]:
    """Return the factors, and what each of `more` adds to them, in ascending order."""
    for factor in more:
        if (new := factor // math.gcd(factor, math.prod(factors))) > 1:
            factors = tuple(sorted((*factors, new)))
    return factors


@lru_cache(maxsize=1)
def load(path: Path) -> Known:
    """Return the list at this absolute path, as it was when first read.

    Raises OwlError if it is missing, or if no line of it gives a factor."""
    if not path.is_file():
        raise OwlError(f"-known: there is no file {path}")
    known = Known()
    for number, line in enumerate(usertext.read(path, MAX_BYTES).splitlines(), 1):
        line = line[:MAX_LINE_LENGTH]
        text = (line.decode() if line.isascii() else usertext.plain(line)).strip()
        for problem in _take_line(text, known):
            known.complain(f"{path.name} line {number}: {problem}")
    if known.problems and not known.factors:
        raise OwlError(f"-known finds no factor in {known.problems[0]}")
    return known


def _take_line(text: str, known: Known) -> Iterator[str]:
    """Add the line's factors to the list, and yield what is wrong with it."""
    if text.startswith("{") and (result := resultsfile.parse(text.encode())):
        if not (listed := [*filter(None, map(result.get, _JSON_KEYS))]):
            return
        numbers = _numbers(json.dumps([result.get("exponent"), *listed]))
    elif sentence := _SENTENCE.search(text := _COMMENT.sub("", text)):
        numbers = _numbers(" ".join(sentence.groups()))
    elif _PASSED_OVER.search(text):
        return
    else:
        numbers = _numbers(_POWER.sub(r"\1 ", text))
    for exponent, factor, rest in _readings(numbers):
        if _divides(factor, exponent):
            known.add(exponent, factor)
            for other in (int(mpz(digits, 10)) for digits in rest):  # further factors, or columns such as k or the bits
                if _divides(other, exponent):
                    known.add(exponent, other)
                elif other > max(2 * exponent, 9999) and other != factor // (2 * exponent):
                    yield _no_factor(str(mpz(other)), str(exponent))
            return
    shown = usertext.printable(text[:_SHOWN])
    if _SCIENTIFIC.search(text):
        yield f"a spreadsheet has rounded the factor in {shown!r}; make its column text, and export it again"
    elif len(numbers) == 2:
        yield _no_factor(numbers[1], numbers[0])
    else:
        yield f"{shown!r} does not have an exponent and then one of its factors"


def _numbers(text: str) -> list[str]:
    """Return the digits of each field that is a whole number. Words, dates and times are left out."""
    words = _FIELD.findall(re.sub(r"[0-9]+:[0-9]{2}(:[0-9]{2})?\b", "", text))
    found = (_NUMBER.fullmatch(f"{Decimal(word):f}" if _SCIENTIFIC.fullmatch(word) else word) for word in words)
    return [re.sub("[^0-9]", "", number[1]) for number in found if number]


def _readings(numbers: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each exponent and factor that the numbers can be read as, with the numbers after them.

    A comma or a space may separate two numbers or the thousands of one. The line may begin with its own number,
    or with the factor."""
    for fields in numbers, numbers[1:], numbers[1::-1]:
        for exponent, after in _joined(fields):
            for factor, rest in _joined(after) if exponent <= MAX_TF_EXPONENT and gmpy2.is_prime(exponent) else ():
                yield exponent, factor, rest


def _joined(fields: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the first field as a number, then with each further group of three digits; and the fields that are left."""
    if fields:
        groups = len([*takewhile(lambda digits: len(digits) == 3, fields[1:40])]) if len(fields[0]) <= 3 else 0
        for end in range(1, groups + 2):
            yield int(mpz("".join(fields[:end]), 10)), fields[end:]


def _divides(factor: int, exponent: int) -> bool:
    return factor > 1 and gmpy2.powmod(2, exponent, factor) == 1


def _no_factor(factor: str, exponent: str) -> str:
    return f"{factor[:_SHOWN]} is not a factor of 2^{exponent[:_SHOWN]} - 1"
