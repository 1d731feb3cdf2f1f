"""The table of the kinds of work."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from owl.gimps.assignments import Assignment
from owl.tasks.cert.kind import Cert
from owl.tasks.kind import Kind
from owl.tasks.ll.kind import Ll
from owl.tasks.pm1.batch import Pm1Batches
from owl.tasks.pm1.kind import Pm1
from owl.tasks.proof.kind import Verify
from owl.tasks.prp.kind import Prp
from owl.tasks.tf.batch import TfBatches
from owl.tasks.tf.kind import Tf

KINDS: tuple[type[Kind[Any]], ...] = Prp, Ll, Cert, Pm1, Tf, Verify, Pm1Batches, TfBatches


class Kinds:
    """One object of each kind, made from the settings that it declares."""

    def __init__(self, settings: object) -> None:
        self._by_type = {
            kind.assignment_type: kind(**{field.name: getattr(settings, field.name) for field in fields(kind)})
            for kind in KINDS
        }

    def __iter__(self) -> Iterator[Kind[Any]]:
        return iter(self._by_type.values())

    def of(self, assignment: Assignment) -> Kind[Any]:
        return self._by_type[type(assignment)]

    def from_flags(self) -> Assignment | None:
        """Return the assignment that a flag such as -prp asks for, if one is given."""
        return next(filter(None, (kind.from_flags() for kind in self)), None)
