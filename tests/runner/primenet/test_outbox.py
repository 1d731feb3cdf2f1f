import json
import os
import random
from pathlib import Path

from owl.gimps.layout import Files
from owl.gimps.resultsfile import parse
from owl.runner.primenet.outbox import UnsentResults

WRITTEN, SENT = ["results.txt", "results-1.txt"], ["results_sent.txt", "results_sent-1.txt"]


def line(number):
    return json.dumps({"exponent": 10**6 + number, "worktype": "TF", "program": {"name": "owl"}}).encode()


def lines_in(names):
    return {line for path in map(Path, names) if path.exists() for line in path.read_bytes().splitlines()}


def test_it_follows_any_changes_to_the_files(folder):
    chance, unsent = random.Random(1), UnsentResults()
    for step in range(1500):
        path, new = Path(chance.choice(WRITTEN + SENT)), line(chance.randrange(30)) + chance.choice([b"\n", b"\r\n"])
        old, cut = path.read_bytes() if path.exists() else b"", chance.randrange(len(new))
        appends = [[old + new], [old + new[:cut], old + new]] * 3
        for content in chance.choice([*appends, [new + old], [old[len(new) :] + new], [new], [None]]):
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(content)
                os.utime(path, (step, step))
            expected = set(filter(parse, lines_in(WRITTEN) - lines_in(SENT)))
            assert unsent.look().keys() == expected
            assert set(unsent.outside([Files()])) == expected - lines_in(WRITTEN[:1])


def test_it_reads_only_what_was_added(folder, monkeypatch):
    path, unsent, parsed = Path(WRITTEN[0]), UnsentResults(), []
    path.write_bytes(b"".join(line(number) + b"\n" for number in range(1000)))
    assert len(unsent.look()) == 1000
    monkeypatch.setattr("owl.gimps.resultsfile.parse", lambda text: parsed.append(text) or parse(text))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", None)
        assert len(unsent.look()) == 1000
    with path.open("ab") as file:
        file.write(line(1000) + b"\n")
    assert (len(unsent.look()), parsed) == (1001, [line(1000)])
