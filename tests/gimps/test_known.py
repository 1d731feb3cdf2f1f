import random

import pytest

from owl.errors import OwlError
from owl.gimps import known
from tests.tasks.tf.kit import VECTORS

BOTH = {29: (233,), 100043: (200087, 9604129)}


def load(folder, content):
    known.load.cache_clear()
    (folder / "known.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return known.load(folder / "known.txt")


@pytest.mark.parametrize(
    "text",
    [
        "29,233\n100043,9604129\n100043,200087",
        "Exponent;Factor;Date\r\n29;233;2008-08-22 10:15:00\r\n100043;9604129;22.08.2008\r\n"
        "100043;200087;8/22/08\r\n;;\r\n",
        "M29\t233\rM100043\t9604129\t200087\r",
        '"29","233"\n"100,043","9,604,129"\n"100,043","200,087"\n',
        "29 233\n100 043 9 604 129\n100\u202f043\t200\u00a0087\n",
        "29;233,00\n100.043;9.604.129\n100'043;'200087\n",
        "29.0,233.0\n100043.0,9604129.0\n100043,200087.00\n",
        "| p | factor | bits | k |\n|---|---|---|---|\n| 2^29-1 | 233 | 7.9 | 4 |\n"
        "| 2^100043 \u2212 1 | 9604129 | 24 | 48 |\n"
        "| 2^100,043-1 | 200087 | 18 | 1 |",
        "[Mon Jan  5 10:15:00 2026]\nUID: ann/box2, M29 has a factor: 233 (P-1, B1=10, B2=100)\n# 2 more\n"
        "M100043 has a factor: 9604129 [TF:23:24:mfaktc 0.21 75bit_mul32]\nM100043 has a factor: 200087\n"
        "no factor for M100049 from 2^20 to 2^30 [mfaktc 0.21 75bit_mul32]\n",
        '{"exponent":29,"factors":["233"]}\n{"exponent":31,"status":"NF"}\n'
        '{"exponent":100043,"factors":["9604129"],"known-factors":["200087"]}\n',
        "factor,exponent\n233,29\n9.604129E+06,1.00043E+05\n200087,100043\n",
        "M29 has a factor: 233\nM100043 has a factor: 200087, 9604129\n",
        "M29 has a factor: 233.\nM100043 has a factor: 200,087\nM100043 has a factor: 9 604 129 (P-1, B1=10000)\n",
        "P-1 found a factor in stage #2, B1=10, B2=30000.\nM29 has a factor: 233\n100043 200087*9604129\n"
        "found 1 factor for M29 from 2^7 to 2^8 [mfaktc 0.21 75bit_mul32]\n",
        "29,233 # no factor below this\n#29,1103\n# M29 has a factor: 2089\n[100043, 200087, 9604129]\n",
        '{"exponent":29,"factor":233}\n{"exponent":"100043","factor":"200087","factors":[9604129]}\n',
        "1,29,233\n2,100043,9604129\n3,100043,200087\n",
        f"29: 233\n100043: 200087\n100043: {200087 * 9604129}\n29: 233\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_as_people_have_them(folder, text, encoding):
    assert load(folder, text.encode(encoding)) == known.Known(BOTH)


def test_any_separators_give_the_same_factors(folder):
    rng, lines, expected = random.Random(1), [], {}
    for p, factor, *_ in VECTORS:
        thousands = rng.choice(["", ",", ".", " ", "'"])
        lines.append(rng.choice(",;\t |").join(f"{n:,}".replace(",", thousands) for n in (p, factor)))
        expected[p] = tuple(sorted({*expected.get(p, ()), factor}))
    assert load(folder, "\n".join(lines)) == known.Known(expected)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("100043,9604131", "9604131 is not a factor of 2^100043 - 1"),
        ("100043,1", "1 is not a factor of 2^100043 - 1"),
        ("100043,200087,9604131", "9604131 is not a factor of 2^100043 - 1"),
        ("M100043 has a factor: 9604131", "9604131 is not a factor of 2^100043 - 1"),
        ("53143919,1.01066E+23", "a spreadsheet has rounded the factor"),
        ("100043", "'100043' does not have an exponent and then one of its factors"),
        ("\x1b[2J" + "7" * 10**6, "does not have an exponent"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_no_factor_is_named(folder, line, problem):
    (named,) = load(folder, f"29,233\n{line}\n").problems
    assert named.startswith("known.txt line 2: ")
    assert problem in named
    assert named.isprintable()


def test_only_the_first_problems_are_named(folder):
    listed = load(folder, "29,233\n" + "29,235\n" * 1000)
    assert (len(listed.problems), listed.problem_count) == (known.MAX_NAMED, 1000)


def test_a_list_without_a_factor_is_refused_unless_it_is_empty(folder):
    assert load(folder, "exponent,factor\n") == known.Known()
    with pytest.raises(OwlError, match=r"finds no factor in known.txt line 2: 48 is not a factor"):
        load(folder, "exponent,k\n100043,48\n")
    with pytest.raises(OwlError, match="there is no file"):
        known.load(folder)
