"""What may befall a folder between two runs."""

import re

from owl.storage import signatures
from tests.campaign.victim import kind_of_file

HEADER_BYTES = 90


def leave_lock(folder, rng):
    """Signed by an owl that has gone. Gives the fault as a trace has it."""
    name = rng.choice(["worktodo.txt.lck", "results.txt.lck"])
    (folder / name).write_text(re.sub(r"started=\d+", "started=1", signatures.signature()))
    return "fault", 0, "lock left behind", name


def damage_file(folder, rng):
    """Of a task that is still queued: a proof, any residue, or the newest saved state. None if there is none."""
    queue, kinds = (folder / "worktodo.txt").read_text(), {}
    for path in sorted(folder.glob("[!.]*/**/*")):
        name = path.relative_to(folder)
        is_spared = name.parts[0] in ("proof", "owl-records") or name.suffix in (".tmp", ".bad")
        if path.is_file() and path.stat().st_size and not is_spared:
            exponent = int(re.search(r"\d+", str(name))[0])
            if f",{exponent}," in queue:
                kinds.setdefault(kind_of_file(name), []).append((exponent, path))
    if not kinds:
        return None
    kind = rng.choice(sorted(kinds))
    exponent, path = rng.choice(kinds[kind]) if kind == "proof residue" else kinds[kind][-1]
    name, harm = rng.choice([("truncated", _truncated), ("damaged", _flipped), ("damaged", _zeroed)])
    path.write_bytes(harm(bytearray(path.read_bytes()), rng))
    return "fault", exponent, name, kind


def _truncated(data, rng):
    return data[: rng.choice([0, rng.randrange(len(data))])]


def _flipped(data, rng):
    data[rng.randrange(min(len(data), rng.choice([HEADER_BYTES, len(data)])))] ^= 1 << rng.randrange(8)
    return data


def _zeroed(data, rng):
    start = rng.randrange(len(data))
    return data[:start] + bytes(len(data) - start)
