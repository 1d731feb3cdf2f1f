"""What may befall a folder between two runs, and the files of others that lie in it."""

import re
import shutil
import zlib
from contextlib import contextmanager

from owl.storage import signatures
from tests import oracle
from tests.campaign.stand_ins import INTERVAL
from tests.campaign.victim import kind_of_file
from tests.tasks.proof.kit import points, residue_file

HEADER_BYTES = 90
GPUOWL_KS = 2 * INTERVAL, 3 * INTERVAL  # of its older and its newer savefile


def write_foreign_files(place, jobs, rng):
    """Put files that are not owl's beside those that are, and return the content of each."""
    names = ["work/proof/notes.txt", "work/proof-tmp/notes.txt"]
    for job in jobs:
        p = job.exponent
        names += [f"work/{p}/notes.txt", f"work/{p}/proof/notes", f"work/ll-{p}/{p}-1.txt", f"work/{p}/{p}.p1.owl"]
        names += [f"work/{p}/{p}-000000200.prp.backup", f"work/proof-tmp/{p}-3.proof.backup"]
        if not job.has_ll and not job.results[-1].get("factors"):  # a factor ends any test of the exponent
            names += [f"work/{p}/{p}.ll.owl", f"work/ll-{p}/{p}-000000200.ll"]
    files = {place / name: name.encode() for name in rng.sample(names, 12)}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return files


def write_gpuowl_test(folder, p, power, rng):
    """Leave an unfinished test of gpuowl's, with a wrong iteration number in the newer of its two savefiles."""
    (folder / f"{p}/proof").mkdir(parents=True, exist_ok=True)
    wrong_k = rng.choice([k for k in range(INTERVAL, p, INTERVAL) if k not in GPUOWL_KS])
    for name, k, claimed in zip((f"{p}-old.owl", f"{p}.owl"), GPUOWL_KS, (GPUOWL_KS[0], wrong_k), strict=True):
        words = int(oracle.check(p, k, INTERVAL)).to_bytes((p + 31) // 32 * 4, "little")
        header = f"OWL PRP 12 {p} {claimed} {INTERVAL} {oracle.hex64(oracle.x(p, k))} 0 {zlib.crc32(words)}\n"
        (folder / str(p) / name).write_bytes(header.encode() + words)
    for k in points(p, power):
        if k <= GPUOWL_KS[1]:
            (folder / f"{p}/proof/{k}").write_bytes(residue_file(p, oracle.x(p, k), crc_first=False))


def free_lock(folder, rng):
    """Return the path of a lock that nobody has, or None."""
    lock = folder / rng.choice(["worktodo.txt.lck", "results.txt.lck"])
    return None if lock.exists() else lock


def leave_lock(lock):
    """Sign the lock as an owl that has gone."""
    lock.write_text(re.sub(r"started=\d+", "started=1", signatures.signature()))


def damage_file(place, exponents, rng):
    """Damage a proof that waits, or a record, a residue or the newest saved state of one of these exponents.

    Return the exponent, the harm and the kind of file, or None if there is no such file."""
    kinds = {}
    for path in _files_at_risk(place, exponents):
        kinds.setdefault(kind_of_file(path.relative_to(place)), []).append(path)
    if not kinds:
        return None
    kind = "proof" if "proof" in kinds and rng.random() < 0.5 else rng.choice(sorted(kinds))
    path = rng.choice(kinds[kind])
    if kind not in ("proof", "proof residue", "record"):
        path = [other for other in kinds[kind] if other.parent == path.parent][-1]
    name, harm = rng.choice([("truncated", _truncated), ("damaged", _flipped), ("damaged", _zeroed)])
    path.write_bytes(harm(bytearray(path.read_bytes()), rng))
    return int(re.search(r"\d+", str(path.relative_to(place)))[0]), name, kind


def _files_at_risk(place, exponents):
    paths = [*place.glob("work/proof/*.waiting"), *place.glob("work/proof-tmp/*.proof")]
    for p in exponents:
        saved = [*place.glob(f"work/{p}/{p}-0*"), *place.glob(f"work/ll-{p}/{p}-0*")]
        paths += [path for path in saved if path.suffix not in (".tmp", ".bad", ".backup") and path.stat().st_size > 40]
        paths += [path for path in place.glob(f"*/{p}/proof/*") if path.name.isdecimal()]
        copies = [place / f"work/owl-records/{p}{suffix}" for suffix in (".json", ".copy")]
        if all(map(_is_whole_record, copies)):  # the last good copy is spared
            paths += copies
    return sorted(path for path in paths if path.stat().st_size)


def _is_whole_record(path):
    header, _, body = (path.read_bytes() if path.exists() else b"").partition(b"\n")
    return header == b"OWL RECORDS 1 %08x" % zlib.crc32(body)


def _truncated(data, rng):
    return data[: rng.choice([0, rng.randrange(len(data))])]


def _flipped(data, rng):
    data[rng.randrange(min(len(data), rng.choice([HEADER_BYTES, len(data)])))] ^= 1 << rng.randrange(8)
    return data


def _zeroed(data, rng):
    start = rng.randrange(len(data))
    return data[:start] + bytes(len(data) - start)


@contextmanager
def unmounted(disk):
    """Leave an empty mount point in the disk's place. What is written there is moved to the disk afterwards."""
    away = disk.rename(disk.with_name("away"))
    disk.mkdir()
    yield
    shutil.copytree(disk, away, dirs_exist_ok=True)
    shutil.rmtree(disk)
    away.rename(disk)


@contextmanager
def unusable(folder):
    """Leave a link to nowhere in the folder's place, as when it lies on a disk that is not mounted."""
    folder.mkdir(exist_ok=True)
    away = folder.rename(folder.parent.with_name("away"))
    folder.symlink_to("nowhere")
    yield
    folder.unlink()
    away.rename(folder)
