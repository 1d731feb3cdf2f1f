import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.shapes import Shape
from owl.gpu.fft.variant import BOTH
from owl.gpu.opencl import program
from owl.gpu.tf.variants import default_variants
from owl.gpu.tuning import store, tf
from owl.gpu.tuning.choice import Choice
from owl.gpu.tuning.use import parse_use
from tests import oracle
from tests.cards import P

SAMPLE = oracle.DATA / "tuning" / "format-1.json"


@pytest.fixture
def space(card, monkeypatch):
    """It has the sample as its stored choice."""
    monkeypatch.setattr(program, "source", lambda *names: "kernel source")
    space = GpuEngineFactory(card).space(P)
    store.path(space).parent.mkdir()
    store.path(space).write_bytes(SAMPLE.read_bytes())
    return space


def test_format_1_is_read(space):
    assert store.load(space) == Choice(Shape(4096, 8, 128), parse_use(["T2_SHUFFLE=0,WORKINGIN4"]).options("long"), 60)


def test_a_size_that_was_tuned_with_fewer_options_is_tuned_once_more_before_a_long_task(card, space):
    stored, *_ = GpuEngineFactory(card).plans(space)
    assert stored.shape == Shape(4096, 8, 128)
    assert (GpuEngineFactory(card)(P).plan, card.timed) == (stored, [])
    card.iteration_time = lambda plan: 100e-6 if plan.variant.fused_carry else 130e-6
    card.trial_seconds = 0.5
    long_task = partial(GpuEngineFactory, card, parse_fft("fp64"), squarings_ahead=lambda exponent: exponent)
    tuned = long_task()(P).plan
    assert (card.timed[0], stored.variant.fused_carry, tuned.variant.fused_carry) == (stored, False, True)
    card.timed.clear()
    assert (long_task()(P).plan, card.timed) == (tuned, [])


def test_what_owl_0_1_0_stored_for_its_own_kernels_is_read(card, tmp_path):
    """The files are as its -tune left them for this card, beside -use PAD=0 and beside no flags."""
    shutil.copytree(oracle.DATA / "tuning" / "0.1.0", tmp_path / "tuning")
    card.fp64_cost = 0.5
    plan = GpuEngineFactory(card, parse_fft("fp64"), use=parse_use(["LOCAL_PAD=0"]))(P).plan
    assert (str(plan.shape), plan.variant.fused_carry) == ("2048:16:128", False)
    plan = GpuEngineFactory(card, parse_fft("ntt"))(P).plan
    assert (str(plan.shape), plan.variant.pad, plan.variant.chain) == ("ntt:1024:16:128", BOTH, True)
    assert not GpuEngineFactory(card)(P).plan.shape.type.needs_fp64
    sieve = tf.known_variant(card, default_variants(card, 77)[0])
    assert (sieve.threads, sieve.rows, sieve.depth) == (128, 63, 2**20)


@pytest.mark.parametrize("change", ["device", "driver", "kernels", "size"])
def test_a_choice_holds_for_one_device_driver_source_and_size(card, space, monkeypatch, change):
    match change:
        case "device":
            card.name += " Ti"
        case "driver":
            card.driver = "Paper 1.1"
        case "kernels":
            monkeypatch.setattr(program, "source", lambda *names: "other source")
        case "size":
            space = GpuEngineFactory(card).space(89796247)
    assert store.load(space) is None


@pytest.mark.parametrize(
    "damage",
    [
        *(b"", b"\xff\x00", b"[]", b"null", b'{"format": 1}'),
        *({"format": 2}, {"use": "GONE"}, {"use": 3}, {"fft": "1:2:3"}, {"carry": "far"}, {"effort": "much"}),
    ],
    ids=str,
)
def test_a_damaged_file_counts_for_nothing(space, damage):
    content = damage if isinstance(damage, bytes) else json.dumps(json.loads(SAMPLE.read_text()) | damage).encode()
    store.path(space).write_bytes(content)
    assert store.load(space) is None


def test_a_store_that_cannot_be_written_does_not_stop_the_task(card, tmp_path, caplog):
    (tmp_path / "tuning").write_text("a file in the folder's place")
    assert GpuEngineFactory(card, squarings_ahead=lambda exponent: P)(P).plan.exponent == P
    assert "Tuning cannot be kept" in caplog.text


def test_writers_at_once_leave_a_whole_file_at_every_moment(space):
    plan = space.plan(space.defaults)

    def write_and_read(effort):
        store.save(space, plan, effort)
        return store.load(space)

    with ThreadPoolExecutor(4) as bank:
        assert all(choice.options == vars(plan.variant) for choice in bank.map(write_and_read, range(100)))
    assert list(store.path(space).parent.iterdir()) == [store.path(space)]
