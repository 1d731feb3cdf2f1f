"""The manual keeps up with the code."""

import re
from pathlib import Path

import pytest

from owl.cli import flags
from owl.cli.flags.parser import FLAGS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_the_commands_shown_are_understood(page):
    for block in page.read_text("utf-8").split("```")[1::2]:
        for words in re.findall(r"^owl( [^#\n]*)", block, re.MULTILINE):
            if "-h" not in words.split():
                assert flags.parse(words.split())


def test_every_flag_is_in_the_manual():
    shown = set(re.findall(r"`(-\w+)", (ROOT / "docs" / "usage.md").read_text("utf-8")))
    assert {re.split("[ |]", flag.usage)[0] for flag in FLAGS.values()} <= shown
