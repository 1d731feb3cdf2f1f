"""The moves by which a proof reaches AutoPrimeNet."""

import hashlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from owl.storage import durable
from owl.tasks.proof import places
from tests.tasks.kit import Killed


def test_on_windows_a_proof_arrives_from_another_folder_even_after_a_kill(folder, monkeypatch):
    monkeypatch.setattr(places, "_ARRIVES_FROM_ELSEWHERE", True)
    proof, final = SimpleNamespace(power=3, md5=hashlib.md5(b"proof").hexdigest()), Path("proof/101-3.proof")
    Path("proof-tmp").mkdir()
    Path("proof-tmp/101-3.proof").write_bytes(b"proof")
    move, sources = durable.move, []

    def killed_once_at_the_last_move(source, target):
        if target == final:
            sources.append(source.parent.name)
            if len(sources) == 1:
                raise Killed
        move(source, target)

    monkeypatch.setattr(durable, "move", killed_once_at_the_last_move)
    assert places.stage(101, proof, Path(), may_be_sent=False)
    with pytest.raises(Killed):
        places.publish(101, proof, Path())
    assert places.stage(101, proof, Path(), may_be_sent=True)
    places.publish(101, proof, Path())
    assert (sources, [*Path().glob("*/*")], final.read_bytes()) == (["proof-tmp"] * 2, [final], b"proof")
