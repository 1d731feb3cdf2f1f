"""The manual keeps up with the code."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from owl.cli import flags
from owl.cli.flags import peers
from owl.cli.flags.parser import FLAGS
from owl.gimps import worklines
from owl.gpu.fft.number_types import NUMBER_TYPES
from owl.gpu.tuning.use import CARRY, OPTIONS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())

GAP = "…"  # stands for a value in a message


def text_of(page):
    return page.read_text("utf-8")


def prose_of(page):
    return "".join(text_of(page).split("```")[::2])


def code_lines(page):
    """Return the lines of the page's code blocks, and its inline code."""
    blocks = [line.strip() for block in text_of(page).split("```")[1::2] for line in block.splitlines()]
    return blocks + re.findall(r"`([^`]+)`", prose_of(page))


def links(page):
    """Return the file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def strings_in_source():
    """Return each string in owl that is not a docstring, with GAP for the values that are put into it."""
    strings = []
    for path in (ROOT / "owl").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                strings.append("".join(part.value if isinstance(part, ast.Constant) else GAP for part in node.values))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                strings.append(re.sub("%[ds]", GAP, node.value))
    return strings


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}


@each_page
def test_the_commands_shown_are_understood(page):
    for line in code_lines(page):
        if line.startswith("owl -"):
            assert flags.parse(shlex.split(line, comments=True)[1:]), line


@each_page
def test_the_work_lines_shown_can_be_run(page):
    for line in code_lines(page):
        if re.fullmatch(r'(B1=[^;]*;)?[A-Z]\w+=(AID,|[0-9A-F]{32},)?\d+,[-\d,"]+', line):
            assert worklines.parse(line.replace("AID", "A" * 32)), line


@each_page
def test_the_source_files_named_exist(page):
    tops = "owl", "kernels", "tests", "bench", "docs", "windows"
    files = [path.as_posix() for top in tops for path in (ROOT / top).rglob("*")]
    for line in code_lines(page):
        if module := re.match(r"python -m ([\w.]+)", line):
            assert {f"{ROOT.as_posix()}/{module[1].replace('.', '/')}{end}" for end in ("", ".py")} & {*files}, line
        elif re.fullmatch(r"[\w/]+\.(py|cl|toml)", line):
            assert any(file.endswith(f"/{line}") for file in files), line


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("usage.md", [re.split("[ |]", flag.usage)[0] for flag in FLAGS.values()]),
        ("usage.md", [flag.undone_by for flag in FLAGS.values() if flag.undone_by]),
        ("migrating.md", [*peers.ALIASES, *peers.IGNORED_FLAGS, *peers.OTHER_COMMANDS, *peers.REFUSED_FLAGS]),
        ("tuning.md", [option.name for option in OPTIONS if option is not CARRY]),
        ("tuning.md", [number_type.name for number_type in NUMBER_TYPES]),
    ],
    ids=["flags", "negated flags", "other programs' flags", "-use options", "number types"],
)
def test_everything_that_a_user_may_give_is_in_the_manual(page, names):
    shown = set(re.findall(r"`([-\w+]+)", text_of(DOCS / page)))
    assert {name.split()[0] for name in names} - shown == set()


def test_the_troubleshooting_page_quotes_messages_word_for_word():
    cells = re.findall(r"^\| (`.*?`) \|", text_of(DOCS / "troubleshooting.md"), re.MULTILINE)
    messages = [message for cell in cells for message in re.findall("`([^`]+)`", cell)]
    strings = strings_in_source()
    assert messages
    assert [message for message in messages if not any(message in string for string in strings)] == []


def test_no_message_cites_a_page_of_the_manual():
    assert [string for string in strings_in_source() if re.search(r"docs/|\w\.md\b|README", string)] == []
