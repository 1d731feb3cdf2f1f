import random
from collections import Counter

import pytest

from owl.storage.lines import merge


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a b ", "b ", "a b ", "b "),
        ("a b ", "b ", "a b c ", "b c "),
        ("", "a ", "\ufeffc", "a c "),
        ("a b ", "b ", "c b a ", "c b "),
        ("a b c ", "b c ", "a c ", "c "),
        ("a b ", "A b ", "c a b ", "c A b "),
        ("a ", "a b ", "c ", "c b "),
        ("a a ", "a ", "c a a ", "c a "),
        ("a b ", "b ", "\ufeffa\r b\r ", "b\r "),
        ("a 101", "101", "a 1013 ", "1013 "),
    ],
)
def test_both_edits_are_kept(base, ours, theirs, expected):
    """A space stands for a line end."""
    base, ours, theirs, expected = (text.replace(" ", "\n").encode() for text in (base, ours, theirs, expected))
    assert merge(base, ours, theirs) == expected


def test_a_line_stays_once_unless_either_side_removed_it():
    chance = random.Random(1)
    for _ in range(300):
        base = [b"%d\n" % n for n in range(chance.randrange(6))]
        ours, theirs = (
            [*chance.sample(base, chance.randint(0, len(base))), *(b"%s%d\n" % (side, n) for n in range(count))]
            for side, count in ((b"ours", chance.randrange(3)), (b"theirs", chance.randrange(3)))
        )
        removed = {*base} - ({*ours} & {*theirs})
        merged = merge(*map(b"".join, (base, ours, theirs)))
        assert Counter(merged.splitlines(keepends=True)) == Counter({*ours, *theirs} - removed)
