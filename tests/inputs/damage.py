"""Seeded ways to spoil a file. OWL_FUZZ=N makes each fuzzing test N times as long."""

import copy
import os
import random
import re

TIMES = int(os.environ.get("OWL_FUZZ", 1))
NUMBERS = [0, 1, 2, -1, 961, 2**31, 2**32 + 15, 2**64, 10**30, 10**400]
VALUES = [*NUMBERS, 0.5, 1e308, float("nan"), float("inf"), None, True, "", "7", "\ud800\x1b[2J", [], [[1]], [0], {}]
_TOKENS = [b"\0", b"\n", b"\r", b",", b'"', b"=", b" ", b"-", b".", b"e", b"#", b"\xff\xfe", b"\xc2\xb2", b"[" * 5000]


def spoilt(samples, count):
    """Yield the samples with bytes changed, cut out, put in or repeated, or numbers swapped for awkward ones."""
    chance = random.Random(count)
    for _ in range(count * TIMES):
        data = chance.choice(samples)
        for _ in range(chance.choice([1, 1, 2, 4])):
            start = chance.randint(0, min(len(data), chance.choice([150, len(data)])))
            end = start + chance.choice([0, 1, 1, 3, len(data)])
            new = chance.choice([b"", chance.randbytes(1), chance.choice(_TOKENS), data[start:end] * 2])
            if chance.random() < 0.4 and (numbers := list(re.finditer(rb"[0-9]+", data[:400]))):
                (start, end), new = (
                    chance.choice(numbers).span(),
                    chance.choice([*(b"%d" % n for n in NUMBERS), b"9" * 5000]),
                )
            data = data[:start] + new + data[end:]
        yield data


def with_each_field_wrong(document):
    """Yield a JSON document with each part in turn left out, or set to each of the awkward values."""
    yield from VALUES
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            without = copy.copy(document)
            del without[key]
            yield without
            for wrong in with_each_field_wrong(document[key]):
                changed = copy.copy(document)
                changed[key] = wrong
                yield changed
