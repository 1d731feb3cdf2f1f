"""Every flag, in the order and the groups of -h."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from owl.cli.flags import values
from owl.cli.flags.answers import DEVICES, OUTPUT, PM1, QUEUE, SPEED, TESTS, TF, show_help, show_version
from owl.cli.flags.values import UsageError
from owl.gimps.savefiles import MAX_BLOCK
from owl.gpu.tuning.use import parse_use
from owl.settings import Command, Settings
from owl.tasks.checking.schedule import MIN_BLOCK
from owl.tasks.pm1 import MAX_B1, MAX_B2
from owl.tasks.proof import MAX_POWER

MAX_WORKERS = 16

_app = typer.Typer(add_completion=False, rich_markup_mode=None)


def _flag(group: str, usage: str, meaning: str, **more: Any) -> Any:
    """`usage` is the flag's names and then what its value stands for, as in "-device|-d N"."""
    names, _, value = usage.partition(" ")
    return typer.Option(*names.split("|"), metavar=value or None, help=meaning, rich_help_panel=group, **more)


@_app.command(add_help_option=False)
def _settings(
    status: Annotated[bool, _flag(QUEUE, "-status", "Show the queue, progress, errors and recent results.")] = False,
    wait: Annotated[bool, _flag(QUEUE, "-wait", "When work runs out, wait for more.")] = False,
    folder: Annotated[Path | None, _flag(QUEUE, "-dir FOLDER", "Work there, not here.")] = None,
    pool: Annotated[Path | None, _flag(QUEUE, "-pool FOLDER", "Share its queue and results with other owls.")] = None,
    results: Annotated[Path | None, _flag(QUEUE, "-results FILE", "Where results go.")] = None,
    user: Annotated[str | None, _flag(QUEUE, "-user NAME", "Your PrimeNet name, for results.")] = None,
    cpu: Annotated[str | None, _flag(QUEUE, "-cpu NAME", "This computer's name, for results and log.")] = None,
    cleanup: Annotated[
        bool, _flag(QUEUE, "-cleanup/-noclean", "Delete savefiles after a result, except a prime's.")
    ] = False,
    save: Annotated[str | None, _flag(QUEUE, "-save N", "Keep N savefiles of a task, and at least 3.")] = None,
    smallest: Annotated[bool, _flag(QUEUE, "-smallest", "Run the smallest exponent first.")] = False,
    prp: Annotated[str | None, _flag(TESTS, "-prp P", "Run the PRP test of 2^P - 1 and exit.")] = None,
    ll: Annotated[str | None, _flag(TESTS, "-ll P", "Run the Lucas-Lehmer test of 2^P - 1 and exit.")] = None,
    verify: Annotated[Path | None, _flag(TESTS, "-verify FILE", "Check a proof and exit.")] = None,
    proof: Annotated[str | None, _flag(TESTS, "-proof N", "The power of PRP proofs; 0 for none.")] = None,
    tmp_dir: Annotated[Path | None, _flag(TESTS, "-tmpDir FOLDER", "Keep the residues for proofs there.")] = None,
    iters: Annotated[str | None, _flag(TESTS, "-iters N", "Do N more squarings, print the res64 and exit.")] = None,
    block: Annotated[str | None, _flag(TESTS, "-block N", "Squarings in a Gerbicz block of a new test.")] = None,
    log: Annotated[
        str | None, _flag(TESTS, "-log N", "Check, save and log every N squarings, not every 150 s.")
    ] = None,
    pm1: Annotated[str | None, _flag(PM1, "-pm1 P", "Look for factors of 2^P - 1 by P-1 and exit.")] = None,
    b1: Annotated[str | None, _flag(PM1, "-B1 N", "The bound of stage 1; by default owl chooses.")] = None,
    b2: Annotated[str | None, _flag(PM1, "-B2 N", "The bound of stage 2; up to B1, there is none.")] = None,
    ratio: Annotated[str | None, _flag(PM1, "-rB2 N", "B2 / B1, where no B2 is given.")] = None,
    stage2: Annotated[
        Literal["pairing", "polynomial"] | None,
        _flag(PM1, "-stage2 METHOD", "pairing or polynomial; by default the faster."),
    ] = None,
    tf: Annotated[str | None, _flag(TF, "-tf P", "Try factors 2kP + 1 of 2^P - 1 and exit.")] = None,
    bits: Annotated[str | None, _flag(TF, "-bits LO,HI", "Those from 2^LO to 2^HI.")] = None,
    k_span: Annotated[str | None, _flag(TF, "-k LO,HI", "Or those with k from LO to HI.")] = None,
    after_factor: Annotated[
        Literal["level", "class", "never"],
        _flag(TF, "-afterFactor WHEN", "Stop after a factor's bit level (the default), after its class, or never."),
    ] = "level",
    device: Annotated[
        str | None, _flag(DEVICES, "-device|-d N", "One number, several (0,1) or all; by default the first card.")
    ] = None,
    workers: Annotated[str | None, _flag(DEVICES, "-workers N", "Tasks at a time on each device.")] = None,
    max_alloc: Annotated[
        str | None, _flag(DEVICES, "-maxAlloc SIZE", "The most memory to take on a device: 1900 (MiB), 8G.")
    ] = None,
    _yield: Annotated[bool, _flag(DEVICES, "-yield", "Changes nothing: owl never spins a core as it waits.")] = False,
    fft: Annotated[
        str | None,
        _flag(
            SPEED,
            "-fft SIZE",
            "Least FFT size (6.5M, 512K), sizes up (+1), width:middle:height, or the kind of transform (ntt, fp64).",
        ),
    ] = None,
    carry: Annotated[
        Literal["long", "short"] | None, _flag(SPEED, "-carry long|short", "Carry in kernels of its own, or fused.")
    ] = None,
    use: Annotated[
        list[str] | None, _flag(SPEED, "-use A,B=N", "Forms of the kernels, such as T2_SHUFFLE or NO_ASM.")
    ] = None,
    time: Annotated[bool, _flag(SPEED, "-time", "Log each kernel's time and bandwidth.")] = False,
    tune: Annotated[bool, _flag(SPEED, "-tune", "Find and keep the fastest kernels for -prp, -fft or -tf.")] = False,
    bench: Annotated[bool, _flag(SPEED, "-bench", "Time a squaring at many sizes, or at -prp or -fft.")] = False,
    json: Annotated[bool, _flag(SPEED, "-json", "Print -bench's figures as JSON.")] = False,
    selftest: Annotated[
        str | None, _flag(SPEED, "-selftest [TIME]", "Check known answers, once or for 90s, 10m, 8h.")
    ] = None,
    nospin: Annotated[bool, _flag(OUTPUT, "-nospin", "Show no progress bars.")] = False,
    _version: Annotated[
        bool, _flag(OUTPUT, "-version|--version", "Show the version.", callback=show_version, is_eager=True)
    ] = False,
    _help: Annotated[
        bool, _flag(OUTPUT, "-h|-help|--help", "Show this and the devices.", callback=show_help, is_eager=True)
    ] = False,
) -> Settings:
    asked: dict[Command, bool] = {"tune": tune, "bench": bench, "selftest": selftest is not None}
    commands = [command for command in asked if asked[command]]
    if len(commands) > 1:
        raise UsageError(f"give either -{commands[0]} or -{commands[1]}")
    if json and not bench:
        raise UsageError("-json goes with -bench")
    return Settings(
        prp=values.exponent("-prp", prp),
        ll=values.exponent("-ll", ll),
        pm1=values.exponent("-pm1", pm1),
        tf=values.exponent("-tf", tf),
        verify=verify,
        command=commands[0] if commands else None,
        status=status,
        wait=wait,
        folder=folder,
        pool=pool,
        results=results,
        user=user,
        cpu=cpu,
        cleanup=cleanup,
        kept_savefiles=max(values.whole("-save", save, 0) or 0, 3),
        smallest_first=smallest,
        proof_power=values.whole("-proof", proof, 0, MAX_POWER),
        tmp_dir=tmp_dir,
        iters=values.whole("-iters", iters, 0),
        block=values.whole("-block", block, MIN_BLOCK, MAX_BLOCK),
        log=values.whole("-log", log, MIN_BLOCK),
        b1=values.whole("-B1", b1, 1, MAX_B1),
        b2=values.whole("-B2", b2, 0, MAX_B2),
        b2_ratio=values.ratio(ratio),
        stage2=stage2,
        bits=values.span("-bits", bits, "76,77"),
        k_span=values.span("-k", k_span, "1,1000000"),
        after_factor=after_factor,
        devices=values.devices(device),
        workers=values.whole("-workers", workers, 1, MAX_WORKERS) or 1,
        max_alloc=values.size(max_alloc),
        fft=fft,
        carry=carry,
        use=parse_use(use or []),
        time=time,
        json=json,
        selftest_seconds=values.seconds(selftest),
        progress_bar=not nospin,
    )


command = typer.main.get_command(_app)
