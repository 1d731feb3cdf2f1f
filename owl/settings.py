"""Everything that the user may choose. Each field of Settings declares its own flag, and -h lists them in this order.

To add a flag, add a field. Its value's placeholder, such as N or FOLDER, picks a reader in `cli.flags.values`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from owl.gimps.layout import Files
from owl.gimps.primenet import WORK
from owl.gimps.savefiles import MAX_BLOCK
from owl.gpu.backend.options import Use
from owl.hours import Hours
from owl.tasks.checking.schedule import MIN_BLOCK
from owl.tasks.pm1.bounds import MAX_B1, MAX_B2
from owl.tasks.proof.points import MAX_POWER

MAX_WORKERS = 16
TASKS = "prp", "ll", "pm1", "tf", "verify"  # the fields whose flag runs one task instead of the queue
# The flags that run a module of cli/commands/ instead of work. Each lists the task flags that may give it an exponent.
COMMANDS = {"tune": ("prp", "tf"), "bench": ("prp",), "selftest": ("prp",), "report": ("prp",)}
REQUESTS = "pause", "resume", "finish", "stop"  # the flags that go to the owl that is working in the folder

QUEUE, TESTS, PM1, TF = "The queue", "Primality tests and proofs", "P-1 factoring", "Trial factoring"
DEVICES, SPEED, OUTPUT = "Devices and workers", "Speed and health", "Output"
CONTROL = "When to work"
UNATTENDED = "Credit, and running unattended"


@dataclass(frozen=True)
class Secret:
    """A value that may hold a password. Printing it shows nothing of its text."""

    text: str = field(repr=False)


@dataclass(frozen=True)
class Flag:
    group: str  # its heading in -h
    usage: str  # its names and its value's placeholder: "-device|-d LIST", "-carry long|short", "-selftest [TIME]"
    help: str
    least: int = 0  # the range of a value N
    most: int = 10**18
    undone_by: str | None = None  # a flag that restores the default
    in_config: bool = True  # whether config.txt may hold it


@dataclass(frozen=True)
class Settings:
    status: Annotated[
        bool, Flag(QUEUE, "-status", "Show the queue, its times, errors and recent results.", in_config=False)
    ] = False
    wait: Annotated[bool, Flag(QUEUE, "-wait", "When work runs out, wait for more.")] = False
    smallest_first: Annotated[bool, Flag(QUEUE, "-smallest", "Run the smallest exponent first.")] = False
    folder: Annotated[Path | None, Flag(QUEUE, "-dir FOLDER", "Work there, not here.", in_config=False)] = None
    pool: Annotated[Path | None, Flag(QUEUE, "-pool FOLDER", "Share its queue and results with other owls.")] = None
    results: Annotated[Path | None, Flag(QUEUE, "-results FILE", "Where results go.")] = None
    user: Annotated[str | None, Flag(QUEUE, "-user NAME", "Your PrimeNet name, for results.")] = None
    cpu: Annotated[str | None, Flag(QUEUE, "-cpu NAME", "This computer's name, for results and log.")] = None
    kept_savefiles: Annotated[int, Flag(QUEUE, "-save N", "Keep N savefiles of a test, and at least 3.", 3)] = 3
    cleanup: Annotated[
        bool, Flag(QUEUE, "-cleanup", "Delete savefiles after a result, except a prime's.", undone_by="-noclean")
    ] = False

    pause: Annotated[
        bool, Flag(CONTROL, "-pause", "Have the folder's owl save and free the card.", in_config=False)
    ] = False
    resume: Annotated[bool, Flag(CONTROL, "-resume", "Have it go on.", in_config=False)] = False
    stop: Annotated[bool, Flag(CONTROL, "-stop", "Have it save and exit.", in_config=False)] = False
    finish: Annotated[bool, Flag(CONTROL, "-finish", "Have it exit after the tasks under way.", in_config=False)] = (
        False
    )
    hours: Annotated[Hours | None, Flag(CONTROL, "-hours FROM-TO", "Work only then each day: 22:00-07:00.")] = None
    throttle: Annotated[int, Flag(CONTROL, "-throttle PERCENT", "Keep the card busy that much.", 1, 100)] = 100
    max_temp: Annotated[int | None, Flag(CONTROL, "-maxTemp CELSIUS", "Ease off above that heat.", 30, 110)] = None

    setup: Annotated[
        bool, Flag(UNATTENDED, "-setup", "Ask a few questions, test the cards and write config.txt.", in_config=False)
    ] = False
    primenet: Annotated[
        Path | None, Flag(UNATTENDED, "-primenet FILE", "Run this AutoPrimeNet, to fetch work and send results.")
    ] = None
    patch_primenet: Annotated[
        Literal["on", "off"] | None,
        Flag(UNATTENDED, "-patchPrimenet on|off", "Add owl to its list of programs, or put the original back."),
    ] = None
    work: Annotated[str | None, Flag(UNATTENDED, f"-work {'|'.join(WORK)}", "The kind of work that it fetches.")] = None
    notify: Annotated[
        Secret | None, Flag(UNATTENDED, "-notify URL", "Send finds and problems there, through apprise.")
    ] = None
    autostart: Annotated[
        Literal["on", "off"] | None,
        Flag(UNATTENDED, "-autostart on|off", "Start owl in this folder at each login.", in_config=False),
    ] = None

    prp: Annotated[int | None, Flag(TESTS, "-prp P", "Run the PRP test of 2^P - 1 and exit.")] = None
    ll: Annotated[int | None, Flag(TESTS, "-ll P", "Run the Lucas-Lehmer test of 2^P - 1 and exit.")] = None
    verify: Annotated[Path | None, Flag(TESTS, "-verify FILE", "Check a proof and exit.")] = None
    proof_power: Annotated[
        int | None, Flag(TESTS, "-proof N", "The power of PRP proofs; 0 for none.", most=MAX_POWER)
    ] = None
    tmp_dir: Annotated[Path | None, Flag(TESTS, "-tmpDir FOLDER", "Keep the residues for proofs there.")] = None
    iters: Annotated[int | None, Flag(TESTS, "-iters N", "Do N more squarings, print the res64 and exit.")] = None
    shift: Annotated[
        int | None, Flag(TESTS, "-shift N", "Rotate a new test's bits by N; 0 for none. Without a proof, it is random.")
    ] = None
    block: Annotated[
        int | None, Flag(TESTS, "-block N", "Squarings in a Gerbicz block of a new test.", MIN_BLOCK, MAX_BLOCK)
    ] = None
    log: Annotated[
        int | None, Flag(TESTS, "-log N", "Check, save and log every N squarings, not every 150 s.", MIN_BLOCK)
    ] = None

    pm1: Annotated[
        int | tuple[int, int] | None,
        Flag(PM1, "-pm1 EXPONENTS", "Run P-1 on 2^P - 1, for one P or each prime in LO-HI."),
    ] = None
    b1: Annotated[int | None, Flag(PM1, "-B1 N", "The bound of stage 1; by default owl chooses.", 1, MAX_B1)] = None
    b2: Annotated[int | None, Flag(PM1, "-B2 N", "The bound of stage 2; up to B1, there is none.", most=MAX_B2)] = None
    b2_ratio: Annotated[float | None, Flag(PM1, "-rB2 RATIO", "B2 / B1, where no B2 is given.")] = None
    stage2: Annotated[
        Literal["pairing", "polynomial"] | None,
        Flag(PM1, "-stage2 pairing|polynomial", "The method of stage 2; by default the faster."),
    ] = None

    tf: Annotated[
        int | tuple[int, int] | None,
        Flag(TF, "-tf EXPONENTS", "Try factors 2kP + 1, for one P or each prime in LO-HI.", in_config=False),
    ] = None
    bits: Annotated[tuple[int, int] | None, Flag(TF, "-bits LO,HI", "Those from 2^LO to 2^HI.", in_config=False)] = None
    k_span: Annotated[
        tuple[int, int] | None, Flag(TF, "-k LO,HI", "Or those with k from LO to HI.", in_config=False)
    ] = None
    after_factor: Annotated[
        Literal["level", "class", "never"],
        Flag(TF, "-afterFactor level|class|never", "Stop after a factor's bit level (default), its class, or never."),
    ] = "level"
    known: Annotated[Path | None, Flag(TF, "-known FILE", "Known factors, for P-1 too: lines such as 11,23.")] = None

    devices: Annotated[  # a worker's settings name only its own
        tuple[int, ...] | Literal["all"],
        Flag(DEVICES, "-device|-d LIST", "One number, several (0,1) or all; by default the first card."),
    ] = ()
    workers: Annotated[int, Flag(DEVICES, "-workers N", "Tasks at a time on each device.", 1, MAX_WORKERS)] = 1
    max_alloc: Annotated[  # in bytes
        int | None, Flag(DEVICES, "-maxAlloc SIZE", "The most memory to take on a device: 1900 (MiB), 8G.")
    ] = None

    fft: Annotated[
        str | None,
        Flag(SPEED, "-fft FFT", "Least size (6.5M), sizes up (+1), width:middle:height, or type (nofp64, fp32+m31)."),
    ] = None
    carry: Annotated[
        Literal["long", "short"] | None, Flag(SPEED, "-carry long|short", "Carry in kernels of its own, or fused.")
    ] = None
    use: Annotated[Use, Flag(SPEED, "-use A,B=N", "Options of the kernels, such as T2_SHUFFLE or NO_ASM.")] = Use()  # noqa: RUF009
    time: Annotated[bool, Flag(SPEED, "-time", "Log each kernel's time and bandwidth.")] = False
    tune: Annotated[  # the number types that it names
        tuple[str, ...] | None, Flag(SPEED, "-tune [TYPE]", "Find and keep the fastest kernels for -prp, -fft or -tf.")
    ] = None
    bench: Annotated[
        bool | None, Flag(SPEED, "-bench", "Time a squaring at many sizes, or at -prp or -fft.", in_config=False)
    ] = None
    json: Annotated[bool, Flag(SPEED, "-json", "Print -bench or -status as JSON.", in_config=False)] = False
    selftest: Annotated[  # in seconds, or 0 for one round
        float | None, Flag(SPEED, "-selftest [TIME]", "Check known answers, once or for 90s, 10m, 8h.", in_config=False)
    ] = None
    report: Annotated[
        bool | None, Flag(SPEED, "-report", "Test and tune the card, and write a page to share.", in_config=False)
    ] = None

    progress_bar: Annotated[bool, Flag(OUTPUT, "-nospin", "Show the log's own lines, not a line for each card.")] = True
    version: Annotated[bool, Flag(OUTPUT, "-version|--version", "Show the version.", in_config=False)] = False
    help: Annotated[bool, Flag(OUTPUT, "-h|-help|--help", "Show this and the devices.", in_config=False)] = False

    @property
    def tasks(self) -> list[str]:
        """The names of the flags given that each ask for one task."""
        return [name for name in TASKS if getattr(self, name) is not None]

    @property
    def exponent_range(self) -> tuple[int, int] | None:
        """The ends of the range that -tf or -pm1 gives in place of one exponent."""
        return next((ends for ends in (self.tf, self.pm1) if isinstance(ends, tuple)), None)

    @property
    def command(self) -> str | None:
        """The one of COMMANDS that is given, if any."""
        return next((name for name in COMMANDS if getattr(self, name) is not None), None)

    @property
    def waits(self) -> bool:
        """Whether owl waits when the queue is empty."""
        return self.wait or (self.primenet is not None and self.iters is None)

    @property
    def device(self) -> int | None:
        """The number of the first device named."""
        return self.devices[0] if self.devices and self.devices != "all" else None

    def results_file(self, files: Files) -> Path:
        """Return the file for the results of lines from that set of files."""
        return self.results or (self.pool / Files().results if self.pool else files.results)
