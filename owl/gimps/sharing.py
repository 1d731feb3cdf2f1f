"""Moves lines from the work file of a -pool to the folder's own, so that no kill loses a line or leaves it in both.

1. A ticket, unique to this move, is stored in the work folder.
2. In the pool the lines become comments that start with the ticket. From then on they belong to this folder.
3. They are added to the folder's own work file.
4. The comments are deleted, and then the ticket.

An owl that finds a ticket in its folder goes on with step 3."""

import codecs
import logging
import re
import uuid
from collections.abc import Callable
from pathlib import Path

from owl.gimps.worktodo import Line, Worktodo, shown
from owl.storage import durable

TICKET = Path("pool-ticket.txt")

log = logging.getLogger(__name__)


def take(pool: Worktodo, own: Worktodo, pick: Callable[[Worktodo], Line | None]) -> bool:
    """Move the line that `pick` gives, and all others of its exponent. Return False if there is none."""
    settle(pool, own)
    with own.held(), pool.held():
        pool.take_in_additions()
        first = pick(pool)
        own.is_fed_by_pool = first is not None
        if first is None:
            return False
        ticket = b"# owl move 1 %s: " % uuid.uuid4().hex.encode()
        durable.replace(TICKET, ticket)
        lines = pool.lines_of(first.assignment.exponent) if first.assignment.exponent else [first]
        pool.rewrite({line: ticket + line.text.removeprefix(codecs.BOM_UTF8) for line in lines})
        _complete(pool, own, ticket, may_have_arrived=False)
    return True


def settle(pool: Worktodo, own: Worktodo) -> None:
    """Complete a move that a kill interrupted. Call this before running any line."""
    if ticket := durable.read(TICKET):
        with own.held(), pool.held():
            _complete(pool, own, ticket, may_have_arrived=True)


def _complete(pool: Worktodo, own: Worktodo, ticket: bytes, may_have_arrived: bool) -> None:
    comment = re.compile(re.escape(ticket) + rb"([^\r\n]*)(?:\r\n?|\n)?")
    if texts := comment.findall(pool.content):
        arrived = own.content.splitlines() if may_have_arrived else []
        own.append(b"".join(text + b"\n" for text in texts if text not in arrived))
        pool.write(comment.sub(b"", pool.content))
    durable.remove(TICKET)
    for text in texts:
        log.info(f"Took {shown(text)} from {pool.path}")
