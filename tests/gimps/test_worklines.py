import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from owl.errors import OwlError
from owl.gimps.assignments import (
    CertAssignment,
    LlAssignment,
    Pm1Assignment,
    PrpAssignment,
    TfAssignment,
    VerifyAssignment,
)
from owl.gimps.worklines import parse, revised

AID = "0123456789ABCDEF0123456789ABCDEF"
P, Q = 124647911, 160575647
KNOWN = (5399, 307687)
FORMS = {
    f"PRP={AID},1,2,{P},-1,77,1.3": PrpAssignment(P, AID, pm1=Pm1Assignment(P, AID, tf_bits=77, tests_saved=1.3)),
    f"PRPDC={AID},1,2,{P},-1,77,0,3,1": PrpAssignment(P, AID, is_double_check=True),
    f"PRP={AID},1,2,{P},-1,77,0,3,5": PrpAssignment(P, AID),
    f"PRP={AID},1,2,{P},-1,77": PrpAssignment(P, AID),
    f"PRP={AID},FFT2=7M,1,2,{P},-1,77,0": PrpAssignment(P, AID),
    f"PRP={AID},{P}": PrpAssignment(P, AID),
    f"PRP={'1' * 32},1,2,{P},-1": PrpAssignment(P, "1" * 32),
    f"PRP=N/A,1,2,{P},-1,77,0": PrpAssignment(P),
    f"PRP=0,1,2,{P},-1,77,0": PrpAssignment(P),
    f"PRP=1,2,{P},-1": PrpAssignment(P),
    f"PRP=1,2,{P},-1 // mine": PrpAssignment(P),
    f"B1=1000000,B2=3e7;PRP=1,2,{P},-1,77,2": PrpAssignment(
        P, pm1=Pm1Assignment(P, None, (), 10**6, 3 * 10**7, None, 77, 2)
    ),
    f"B2=30000000;PRP={P}": PrpAssignment(P),
    'PRP=N/A,1,2,2699,-1,99,0,3,5,"5399,307687"': PrpAssignment(2699, factors=(5399, 307687)),
    f'PRP={AID},1,2,2699,-1,99,0,"5399"': PrpAssignment(2699, AID, factors=(5399,)),
    'PRP=1,2,2699,-1,"307687,5399"': PrpAssignment(2699, factors=(5399, 307687)),
    'PRP=1,2,2699,-1,""': PrpAssignment(2699),
    f"{P}": PrpAssignment(P),
    f"{P},77": PrpAssignment(P),
    'PRP=1,2,2699,-1,60,2,"5399,307687"': PrpAssignment(
        2699, None, KNOWN, Pm1Assignment(2699, None, KNOWN, tf_bits=60, tests_saved=2)
    ),
    f"Test={P}": LlAssignment(P),
    f"Test={P},77": LlAssignment(P),
    f"DoubleCheck={AID},{P},75,1": LlAssignment(P, AID, is_double_check=True),
    f"Test=0,{P},75,0": LlAssignment(P, None, Pm1Assignment(P, tf_bits=75, tests_saved=1.3)),
    f"B1=500000;DoubleCheck={AID},{P},75,0": LlAssignment(P, AID, Pm1Assignment(P, AID, b1=500000, tf_bits=75), True),
    f"Pfactor={AID},1,2,{P},-1,77,1.3": Pm1Assignment(P, AID, tf_bits=77, tests_saved=1.3),
    f"B1=1000000,B2=30000000;PFactor=0,1,2,{P},-1,77,2": Pm1Assignment(P, None, (), 10**6, 3 * 10**7, None, 77, 2),
    f"B2=2.5e7;Pfactor={P}": Pm1Assignment(P, b2=25 * 10**6, tests_saved=1.3),
    f"Pfactor={P},77,1": Pm1Assignment(P, tf_bits=77, tests_saved=1),
    f"Pfactor={P},77,0": Pm1Assignment(P, tf_bits=77, tests_saved=1.3),
    'Pfactor=1,2,2699,-1,60,1,"5399,307687"': Pm1Assignment(2699, factors=KNOWN, tf_bits=60),
    f"Pminus1=1,2,{Q},-1,900000,32000000": Pm1Assignment(Q, b1=900000, b2=32000000),
    f"Pminus1=1,2,{Q},-1,900000,32000000,79": Pm1Assignment(Q, b1=900000, b2=32000000, tf_bits=79),
    f"Pminus1=1,2,{Q},-1,900000,32000000,79,5000000": Pm1Assignment(Q, None, (), 900000, 32000000, 5000000, 79),
    'Pminus1=1,2,2699,-1,900000,32000000,"5399,307687"': Pm1Assignment(2699, None, KNOWN, 900000, 32000000),
    'Pminus1=1,2,2699,-1,900000,32000000,79,"5399"': Pm1Assignment(2699, None, (5399,), 900000, 32000000, None, 79),
    'Pminus1=1,2,2699,-1,9e5,32e6,79,5e6,"5399"': Pm1Assignment(2699, None, (5399,), 900000, 32000000, 5000000, 79),
    f"PMinus1=N/A,1,2,{P},-1,1e6,0": Pm1Assignment(P, b1=10**6),
    f"Pminus1=1,2,{P},-1,1000,0,51": Pm1Assignment(P, b1=1000, tf_bits=51),
    f"Pminus1=1,2,{P},-1,1000,0,50": Pm1Assignment(P, b1=1000, b2=100000, tf_bits=50),
    f"Pminus1=1,2,{P},-1,1000,0,77,5000": Pm1Assignment(P, None, (), 1000, 100000, 5000, 77),
    f"Pminus1=1,2,{P},-1,1000,1000": Pm1Assignment(P, b1=1000, b2=1000),
    f"B1=1000,B2=0;Pfactor=1,2,{P},-1": Pm1Assignment(P, b1=1000),
    f"B1=0,B2=0;Pfactor=1,2,{P},-1": Pm1Assignment(P),
    f"PRP={AID[1:]},1,2,{P},-1": PrpAssignment(P),
    f"PRP=1234,1,2,{P},-1,77,0": PrpAssignment(P),
    f"PRP=1,2,{P},-1,77,0,0,0": PrpAssignment(P),
    f"PRP=1,2,{P},-1,77,0,3,4": PrpAssignment(P, residue_type=4),
    'PRP=1,2,2699,-1,99,0,3,1,"5399,307687"': PrpAssignment(2699, factors=KNOWN, residue_type=1),
    f"PRP={AID},{P},77,2": PrpAssignment(P, AID, pm1=Pm1Assignment(P, AID, tf_bits=77, tests_saved=2)),
    f"Test={AID},1,2,{P},-1,77,0": LlAssignment(P, AID, Pm1Assignment(P, AID, tf_bits=77, tests_saved=1.3)),
    f"Factor=#7 of mine,{P},76,77 // soon": TfAssignment(P, None, 76, 77),
    f"Factor=123,{P},76,77": TfAssignment(P, None, 76, 77),
    f"Factor={AID},M{P},76,77 soon": TfAssignment(P, AID, 76, 77),
    f"Factor={P},76,77 # 1,2,3,4": TfAssignment(P, None, 76, 77),
    "Factor=100,043,23,24": TfAssignment(100043, None, 23, 24),
    f"Cert={AID},1,2,82997591,-1,162105": CertAssignment(82997591, AID, 162105),
    f"Factor=N/A,{P},76,77": TfAssignment(P, None, 76, 77),
    f"Factor={AID},4294967291,0,95": TfAssignment(4294967291, AID, 0, 95),
    'Factor=2699,20,30,"5399,307687"': TfAssignment(2699, None, 20, 30, KNOWN),
    f"Factor={P},74": TfAssignment(P, None, 74, 77),
}


@pytest.mark.parametrize("line", FORMS)
def test_forms(line):
    assert parse(line) == FORMS[line]


def test_case_and_spaces_do_not_matter():
    chance = random.Random(1)

    def retyped(character):
        before, after = chance.choices(["", " ", "\t", "\N{NO-BREAK SPACE}"], k=2)
        return before + character + after if character in ",=;" else chance.choice([character, character.lower()])

    for line in [*FORMS] * 20:
        assert parse(f" {''.join(map(retyped, line))} \r\n") == FORMS[line]


def test_a_line_pasted_from_a_web_page():
    assert parse("\u200bPRP=1,2,2699,\u22121,\u201c5399,307687\u201d\xa0") == PrpAssignment(2699, factors=KNOWN)


@pytest.mark.parametrize("path", ["proof/M127-3.proof", "My  Proofs/a#1.proof", r"\\host\share\a.proof"])
@pytest.mark.parametrize("form", ["Verify={}", ' verify = "{}" # theirs\r\n'])
def test_a_path_is_read_as_typed(form, path):
    assert parse(form.format(path)) == VerifyAssignment(Path(path))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"PRP={AID},1,2,{P},-1,77,1.3\r\n", f"PRP={AID},1,2,{P},-1,77,0\r\n"),
        ('B1=100; prp = 0,1,2,2699,-1,1, 1 ,3,5,"5399" # 1', 'B1=100; prp = 0,1,2,2699,-1,1, 0 ,3,5,"5399" # 1'),
        (f"\ufeffTest=0,{P},0,0\n", f"\ufeffTest=0,{P},0,1\n"),
        (f"Factor={'7' * 32},{P},75,77", f"Factor={'7' * 32},{P},76,77"),
        (f"Factor={P},7\u200b5,77", f"Factor={P},76,77"),
        (f"Factor=#75,M{P},75,77 or 75", f"Factor=#75,M{P},76,77 or 75"),
        (f"PRP=,{P},2,2", f"PRP=,{P},2,0"),
        (f"Factor={P},75", f"Factor={P},76"),
    ],
)
def test_a_step_that_is_done_changes_one_field(line, expected):
    old = parse(line)
    new = replace(old, bit_lo=76) if isinstance(old, TfAssignment) else replace(old, pm1=None)
    assert revised(line.encode(), new) == expected.encode()


@pytest.mark.parametrize("line", ["", " \r\n", "# PRP=127", "// note", r"\\ note", "; note", "[Worker #1]"])
def test_comments(line):
    assert parse(line) is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("PRP=1,2,1000,-1", "not prime"),
        ("PRP=1", "from 2 to"),
        (f"PRP={2**32 + 127}", "from 2 to"),
        ("PRP=1200000041", "from 2 to"),
        ("PRP=" + "7" * 5000, "longer than"),
        ("PRP=1,2,127,1", "only 2^p - 1"),
        ("PRP=3,2,127,-1", "only 2^p - 1"),
        (f"PRP={AID}0,1,2,127,-1", "32 hex digits"),
        ("PRP=3,2,127,1", "only 2^p - 1"),
        ("PRP=3,2,127", "do not fit"),
        ("Test=3,2,127,-1", "only 2^p - 1"),
        ("Test=12A7,61,1", "not an exponent"),
        ("PRP=1,2,2699,-1,99,0,3,5,5399", "go in quotes"),
        ("Factor=3321929867,95,96", "95 bits"),
        ("Factor=100043,23,24x", "not a bit level"),
        ("PRP=1,2,127", "do not fit"),
        ("PRP=", "not an exponent"),
        ("PRP=1,2,10 07,-1", "not an exponent"),
        ("Pminus1=1,2,127,-1,1,000,20,000", "write its bounds without them"),
        ("Pminus1=1,2,127,-1,1,500,250,500", "not a bit level"),
        ("127,031", "not a work line"),
        ("PRP=1,2,127,-1,99,nan", "tests saved"),
        ("PRP=1,2,127,-1,99,0,5,1", "base 3"),
        ("PRP=1,2,127,-1,99,0,3,6", "not a residue type"),
        ('PRP=1,2,2699,-1,"5399,5399"', "listed twice"),
        (f'PRP=1,2,2699,-1,"5399,{5399 * 307687}"', "part of another"),
        ('PRP=1,2,11,-1,"23,89"', "nothing to test"),
        ('PRP=1,2,2699,-1,"5399,x"', "not a factor"),
        ('PRP=1,2,2699,-1,"5399,307689"', "307689 is not a factor"),
        ('PRP=1,2,2699,-1,"0"', "0 is not a factor"),
        ('PRP=1,2,2699,-1,"1"', "1 is not a factor"),
        ('Test=2699,60,1,"5399"', "cannot use known factors"),
        ("Test=1,2,127", "do not fit the form Test="),
        ("Pminus1=1,2,127,-1,1000", "do not fit the form Pminus1="),
        ("Pminus1=1,2,127,-1,0,1000", "B1 must be"),
        ("Pminus1=1,2,127,-1,1.5,1000", "not a bound"),
        ("Pminus1=1,2,127,-1,1000,1e99", "at most"),
        ("B1=many;Pfactor=127", "not a bound"),
        ("Cert=1,2,127,-1,0", "squarings"),
        ("Factor=127,30,30", "above the lower"),
        (f"Factor={P},77", "usual one for this exponent is 77"),
        (f"Factor={P},70,96", "95 bits"),
        (f"Factor={P},70,{'9' * 3000}", "95 bits"),
        ("Factor=10007,70,80", "k below 2^64"),
        (f"Factor={2**32 + 15},70,71", "from 2 to 4294967295"),
        ("Verify=", "names no file"),
        ("Pplus1=1,2,127,-1,1000,1000,1", "P+1"),
        ("ECM2=1,2,1277,-1,50000,5000000,10", "ECM"),
        ("PPR=1,2,127,-1", "not a work line"),
        ("PRP=127".encode("utf-16-le").decode(), "not plain text"),
    ],
)
def test_refusals(line, reason):
    with pytest.raises(OwlError) as refusal:
        parse(line)
    assert reason in str(refusal.value)


def test_a_mangled_line_is_refused_or_names_its_exponent():
    chance = random.Random(2)
    for line in [*FORMS] * 300:
        start = chance.randrange(len(line))
        mangled = line[:start] + chance.choice([*',="; -.09\0²٣', ""]) + line[start + chance.randrange(4) :]
        try:
            assignment = parse(mangled)
        except OwlError:
            continue
        assert assignment is None or str(assignment.exponent) in re.sub("[,. ]", "", mangled)
