"""What drivers have done to other testers, tried on each machine that a task can open: engine, pool and searcher."""

import gc
import itertools
import re
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest
from gmpy2 import mpz, powmod, prev_prime

from owl.arithmetic.engine import Feature, Health
from owl.arithmetic.searcher import classes, level
from owl.errors import DeviceError, DeviceHangError, OutOfMemoryError
from owl.gimps.assignments import LlAssignment
from owl.gimps.savefiles import LlSavefiles
from owl.gpu.backend import bank_factory
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import passes
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import FftChoice
from owl.gpu.fft.number_types import NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl import build, stream
from owl.gpu.opencl.memory import Memory
from owl.gpu.tf import searcher as searcher_module
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.variants import WIDTHS, default_variants
from owl.gpu.tuning.use import parse_use
from owl.runner.workers import worker
from owl.stop import Stop
from owl.tasks.checking.schedule import Options
from owl.tasks.ll.run import run_ll
from owl.tasks.pm1.powering import Powering
from tests.cards import Card, P
from tests.conftest import results
from tests.gpu import kit
from tests.gpu.kit import PORTABLE, SMALL, SMALL_NTT, device, greatest
from tests.gpu.tf import kit as tf_kit
from tests.runner.kit import WORK, aid_of
from tests.tasks.kit import skip_syncs
from tests.tasks.tf.kit import brute_force

KERNELS = Path(__file__).parents[2] / "kernels"
GB = 2**30
BANK_EXPONENT = 30011
with_banks = pytest.mark.xdist_group("banks")


@pytest.fixture
def compiler(monkeypatch):
    """It builds nothing. It notes the options that it is given, and fails on those that it `refuses`."""
    compiler = SimpleNamespace(options=[], refuses=set())

    def cached_build(device, text, options):
        compiler.options.append(options)
        if compiler.refuses & set(options):
            raise cl.RuntimeError("error: invalid instruction")

    monkeypatch.setattr(build, "cached_build", cached_build)
    monkeypatch.setattr(build, "_compile", build._compile.__wrapped__)
    return compiler


def first_choices(card):
    """Return the plan of each number type, and the form of trial factoring."""
    sources = (GpuEngineFactory(card, FftChoice(types=(each,))) for each in NUMBER_TYPES)
    return [source.plans(source.space(P))[0] for source in sources], default_variants(card, 77)[0]


def test_no_kernel_needs_an_extension_but_fp64_or_a_vendor_s_builtin():
    text = "".join(path.read_text("utf-8") for path in KERNELS.rglob("*.cl"))
    assert set(re.findall(r"EXTENSION (\w+)", text)) == {"cl_khr_fp64"}
    assert not re.findall(r"\b(?:atom_|amd_|__builtin_amdgcn|native_)\w+", text)


def test_only_the_last_resort_does_without_the_hints_for_amd(card):
    factory = GpuEngineFactory(card)
    *others, last = factory.plans(factory.space(P))
    assert last.width_defines["PORTABLE"] and last.height_defines["PORTABLE"]
    assert others and not any(plan.width_defines["PORTABLE"] for plan in others)


def test_every_program_is_opencl_c_1_2_with_strict_arithmetic(card, compiler):
    card.has = lambda extension: True
    plans, form = first_choices(card)
    form.build(card)
    for plan in plans:
        passes.build_width(card, plan)
        passes.build_height(card, plan)
    assert len(compiler.options) >= 3
    for options in compiler.options:
        standard = [option for option in options if not option.startswith(("-D", "-cl-nv-maxrreg"))]
        assert standard == ["-cl-std=CL1.2", "-w"]


@pytest.mark.parametrize(
    ("has_extension", "builds", "is_used"),
    [(True, True, True), (True, False, False), (False, True, False)],
    ids=["NVIDIA's driver", "one whose compiler refuses", "another driver for the same card"],
)
def test_assembly_goes_by_the_compiler_and_not_by_the_name(card, compiler, has_extension, builds, is_used):
    card.name, card.has = "NVIDIA GeForce Paper", lambda extension: has_extension
    compiler.refuses = set() if builds else {"-DPTX=1", "-DSM_70=1", "-DSM_80=1", "-DCACHE_CONTROL=1"}
    plans, form = first_choices(card)
    assert [*(plan.variant.ptx for plan in plans), form.ptx] == [is_used] * (len(NUMBER_TYPES) + 1)


def test_a_gtx_10_keeps_the_assembly_that_it_has(card, compiler):
    card.has, compiler.refuses = lambda extension: True, {"-DSM_70=1", "-DSM_80=1", "-DCACHE_CONTROL=1"}
    plans, form = first_choices(card)
    passes.build_width(card, plans[0])
    assert form.ptx
    assert {"-DPTX=1", "-DSM_70=0"} <= set(compiler.options[-1])


@pytest.mark.parametrize(
    ("is_nvidia", "refused", "exponent", "is_joined"),
    [
        (True, set(), 2000003, True),
        (True, set(), 10100009, False),  # it fills the card's 40 compute units
        (True, {"-DSM_70=1", "-DSM_80=1", "-DCACHE_CONTROL=1"}, 2000003, False),
        (False, set(), 2000003, False),
    ],
    ids=["small", "large", "a GTX 10", "another maker"],
)
def test_passes_are_joined_by_default_only_where_it_pays_and_is_safe(
    card, compiler, is_nvidia, refused, exponent, is_joined
):
    card.has, compiler.refuses = lambda extension: is_nvidia, refused
    factory = GpuEngineFactory(card, FftChoice(types=NUMBER_TYPES[:1]))
    best, *others = factory.plans(factory.space(exponent))
    assert best.joined == is_joined
    assert not any(plan.joined for plan in others)


@pytest.mark.parametrize(("kb", "threads"), [(32, 256), (48, 256), (64, 256), (16, 64)])
def test_trial_factoring_keeps_to_local_memory_and_work_groups(kb, threads):
    card = Card(kb * 2**10)
    card.handle.max_work_group_size = threads
    for form in (form for width in WIDTHS for form in default_variants(card, width.bits)):
        assert form.local_bytes <= kb * 2**10
        assert form.threads <= threads


def test_stage_2_s_kernels_that_fail_their_self_test_give_way_to_plainer_ones(card, monkeypatch):
    opened, closed = [], []

    def paper_bank(device, plan, *more):
        opened.append(plan)
        return SimpleNamespace(plan=plan, passes=SimpleNamespace(fused=True), health=lambda: Health(0.1), close=close)

    def close():
        closed.append(opened[-1])

    monkeypatch.setattr(bank_factory, "GpuBank", paper_bank)
    monkeypatch.setattr(bank_factory, "bank_gives_known_answer", lambda bank, filter: bank.plan.variant == PORTABLE)
    assert GpuEngineFactory(card).banks.bank(P, 20).plan.variant == PORTABLE
    assert closed == opened[:-1] != []

    monkeypatch.setattr(bank_factory, "bank_gives_known_answer", lambda bank, filter: False)
    with pytest.raises(DeviceError, match="failed their self-test; update its OpenCL driver"):
        GpuEngineFactory(card).banks.bank(P, 20)


def ll_is_right(p, source, folder):
    paused = run_ll(LlAssignment(p), Options(iters=40), source, LlSavefiles(folder, p), lambda event: None, Stop())
    s = mpz(4)
    for _ in range(40):
        s = (s * s - 2) % (2**p - 1)
    return paused.res64 == s % 2**64


def stage_1_is_right(p, source, folder):
    with closing(source(p, features=Feature.TRIPLING)) as engine:
        powering = Powering(engine)
        powering.begin(mpz(1), None, 40)
        powering.run_block(mpz(3**25))
        return powering.verify() == powmod(3, 3**25, 2**p - 1)


@kit.shares_builds
@pytest.mark.parametrize("trouble", [None, "wrong", "no build"])
@pytest.mark.parametrize(("is_right", "flag"), [(ll_is_right, "SUBTRACTION"), (stage_1_is_right, "TRIPLING")])
def test_the_short_carry_of_a_feature_is_tested_too(folder, monkeypatch, caplog, is_right, flag, trouble):
    def build_badly(device, files, defines):
        if trouble == "no build" and defines.get(flag):
            raise DeviceError("the kernels do not build")
        return build_well(device, files, defines | {flag: 0} if trouble and flag in defines else defines)

    caplog.set_level("INFO")
    build_well = passes.sources.build
    monkeypatch.setattr(passes.sources, "build", build_badly)
    p = int(prev_prime(greatest(SMALL_NTT)))
    assert is_right(
        p, GpuEngineFactory(device(), FftChoice(SMALL_NTT), "short", parse_use(["LOCAL_PAD=0,T2_SHUFFLE=0"])), folder
    )
    assert ("trying plainer kernels" in caplog.text) == bool(trouble)


@pytest.mark.parametrize("total", [2 * GB, 8 * GB, 80 * GB])
def test_the_driver_is_never_asked_to_fill_a_card_or_for_too_large_a_piece(monkeypatch, total):
    asked, largest = [], min(total // 4, 4 * GB)
    monkeypatch.setattr(cl, "Buffer", lambda context, flags, size: asked.append(size))
    memory = Memory(None, SimpleNamespace(global_mem_size=total, max_mem_alloc_size=largest), is_dedicated=True)
    owners = memory.allocations(), memory.allocations()
    with pytest.raises(OutOfMemoryError, match="in one piece"):
        owners[0].add(largest + 1)
    with pytest.raises(OutOfMemoryError, match="-maxAlloc"):
        for owner in owners * 100:
            owner.add(total // 128)
    assert total / 2 <= sum(asked) <= 0.9 * total


def an_engine():
    engine = GpuEngine(device(), Plan(greatest(SMALL), SMALL, PORTABLE))
    x = engine.register(3)
    waits = [lambda: engine.read(x), lambda: engine.write(x, 5), lambda: engine.square(x, 1000), engine.health]
    return engine, engine.passes.stream, waits


def a_bank():
    bank = GpuEngineFactory(device()).banks.bank(BANK_EXPONENT, 3)
    waits = [lambda: bank.read(0), lambda: bank.write(0, 5), lambda: bank.multiply(0, 0, [1] * 1000), bank.health]
    return bank, bank.passes.stream, waits


def a_searcher():
    strips = {P: [classes(P, level(P, 50))[0][:10]]}
    searcher = GpuSearcher(device(), tf_kit.variant_for(60), strips)
    return searcher, searcher._stream, [lambda: searcher.search(strips)]


@pytest.mark.parametrize(
    "open_machine",
    [
        pytest.param(an_engine, marks=kit.shares_builds),
        pytest.param(a_bank, marks=with_banks),
        pytest.param(a_searcher, marks=tf_kit.shares_builds),
    ],
)
def test_each_wait_is_polled_and_so_has_a_watchdog(monkeypatch, open_machine):
    """A call that blocked in the driver would return with no error, once the timer has opened the gate."""
    machine, held, waits = open_machine()
    monkeypatch.setattr(stream, "WATCHDOG_SECONDS", 0.01)
    gate = cl.UserEvent(device().context)
    cl.enqueue_barrier(held.queue, wait_for=[gate])
    timer = threading.Timer(60, gate.set_status, [cl.command_execution_status.COMPLETE])
    timer.start()
    try:
        for wait in waits:
            with pytest.raises(DeviceHangError, match=re.escape(device().name)):
                wait()
    finally:
        timer.cancel()
        if gate.command_execution_status != cl.command_execution_status.COMPLETE:
            gate.set_status(cl.command_execution_status.COMPLETE)
        held.queue.finish()
        held.is_hung = False
        machine.close()


@tf_kit.shares_builds
@pytest.mark.parametrize("tile_seconds", [5e-5, 1e-3])
def test_no_launch_of_a_long_search_nears_the_2_seconds_of_windows(monkeypatch, tile_seconds):
    """No kernel runs, and the clock moves by the tiles that are launched."""
    form, launches = tf_kit.variant_for(77), []

    def launch(stream, threads, *arguments):
        return lambda: launches.append(threads / form.threads * tile_seconds)

    def work(kernel, threads, group):
        return threads if kernel.function_name == "search" else 0

    monkeypatch.setattr(searcher_module, "Launch", launch)
    monkeypatch.setattr(searcher_module, "Range", work)
    monkeypatch.setattr(searcher_module, "time", SimpleNamespace(perf_counter=lambda: sum(launches)))
    strip = classes(P, level(P, 77))[0]
    with closing(GpuSearcher(device(), form, {P: [strip]})) as searcher:
        for seconds in 0.01, 0.1, 5:  # a task's pieces grow
            searcher.search({P: [strip[: round(seconds / tile_seconds) * form.tile]]})
    assert sum(launches) > 3
    assert max(launches) < 2


@pytest.fixture
def held(monkeypatch):
    """The sizes of the device's buffers that have not been given back."""
    sizes = {}

    class Counted(cl.Buffer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            sizes[self.int_ptr] = self.size

        def release(self):
            del sizes[self.int_ptr]
            super().release()

    monkeypatch.setattr(cl, "Buffer", Counted)
    return sizes


def streams():
    """Each has a queue, and is the last of a machine to go."""
    gc.collect()
    return sum(type(thing) is stream.Stream for thing in gc.get_objects())


@tf_kit.shares_builds
def test_device_memory_stays_flat_over_many_tasks_of_trial_factoring(owl, monkeypatch, held):
    exponents = list(itertools.islice(itertools.cycle([1013, 1019, 1021]), 24))
    WORK.write_text("".join(f"Factor={aid_of(n)},{p},22,23\n" for n, p in enumerate(exponents, 1)))
    run, at_starts, before = worker.Worker._run, [], streams()
    monkeypatch.setattr(worker.Worker, "_run", lambda *task: at_starts.append(len(held)) or run(*task))
    skip_syncs(monkeypatch)
    assert owl("-afterFactor", "never").status == 0
    found = [[int(factor) for factor in result.get("factors", [])] for result in results()]
    assert found == [brute_force(p, 22, 23) for p in exponents]
    assert (at_starts, held) == ([0] * len(exponents), {})
    assert streams() <= before


@with_banks
def test_device_memory_stays_flat_over_many_banks(held):
    source, before = GpuEngineFactory(device()), streams()
    for slots in range(3, 23):
        with closing(source.banks.bank(BANK_EXPONENT, slots)) as bank:
            assert sum(held.values()) == bank.passes.memory.size > 0
        assert not held
    assert streams() <= before + 1  # `pool` is still bound
