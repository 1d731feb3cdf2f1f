"""P-1's speed beside a PRP squaring, or sq: the task's own code for some seconds, and then each operation of a bank."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from gmpy2 import mpz, mpz_urandomb, random_state

from owl.arithmetic import primes
from owl.arithmetic.binary import MIB
from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Factor, Offer, SpectrumBank
from owl.gimps.assignments import Pm1Assignment
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.opencl.devices import choose_device
from owl.stop import Stop, Stopped
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.events import Checked, CheckFailed, Event, Notice, Progress, Stage2Checked
from owl.tasks.pm1 import Method, Pm1Options, bounds, run_pm1, stage2
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.plans import Plan
from owl.tasks.pm1.state import State, savefiles

B1 = 10**6
PAIRING_SPAN = 29 * 10**6  # pairing is planned as for B2 = 30M,
START = 12 * 10**6  # and timed from here, where the primes are of their mean density in (1M, 30M)
OPERATION_SECONDS = 0.15

E = TypeVar("E", bound=Event)


@dataclass
class Watch:
    """Stops a task so many seconds after its first check. Its second check then gives its speed."""

    seconds: float
    stop: Stop = field(default_factory=Stop)
    seen: list[Event] = field(default_factory=list)
    end: float | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, CheckFailed):
            raise SystemExit("a check failed, so no time can be trusted")
        self.seen.append(event)
        if self.end is None and isinstance(event, Checked | Stage2Checked):
            self.end = time.monotonic() + self.seconds
        if self.end and isinstance(event, Progress):
            self.stop.requested = time.monotonic() > self.end

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.seen if isinstance(event, kind)]


@dataclass
class Bench:
    exponent: int
    seconds: float
    factory: GpuEngineFactory
    sq: float = 0.0

    def noise(self, seed: int) -> mpz:
        return mpz_urandomb(random_state(seed), self.exponent - 1)

    def squaring(self) -> None:
        with closing(self.factory(self.exponent)) as engine:
            x, times = engine.register(self.noise(0)), 20
            for _ in range(3):  # the first two find how many fill the time, and warm the device
                self.sq = engine.time_squarings(x, times) / times
                times = min(round(self.seconds / 2 / self.sq) + 1, 50 * times)
            print(f"sq: {self.sq * 1e6:.1f} us, with {engine.words} words, on {self.factory.device.name}")

    def stage_1(self) -> None:
        watch, assignment = Watch(self.seconds), Pm1Assignment(self.exponent, b1=B1, b2=B1)
        with tempfile.TemporaryDirectory() as folder, suppress(Stopped):
            run_pm1(assignment, Pm1Options(), self.factory, self.factory.banks, Path(folder), watch, watch.stop)
        timed = watch.of(Checked)[1]
        print(f"stage 1: {timed.iteration_time / self.sq:.3f} sq a bit; a check and a save {timed.check_seconds:.2f} s")

    def stage_2(self, method: Method, gigabytes: float) -> tuple[Plan, float]:
        """Return its plan, and the seconds for each unit of B2."""
        p, banks, watch = self.exponent, self.factory.banks, Watch(self.seconds)
        self.factory.device.memory.limit(int(gigabytes * 1e9))
        planner = Planner(p, banks, method)
        chosen = bounds.choose(Pm1Assignment(p, b1=B1), Pm1Options(), lambda: planner)
        b2 = START + (chosen.b2 - B1 if chosen and method == "polynomial" else PAIRING_SPAN)
        plan, state = planner.best(START, b2), State(B1, 0, self.noise(1)).for_stage_2(START)
        with tempfile.TemporaryDirectory() as folder, suppress(Stopped):
            checkpointer = Checkpointer(savefiles(Path(folder), p), watch, watch.stop)
            stage2.Stage2(p, state, b2, plan, method, banks, checkpointer, lambda: False).run()

        (set_up,) = (notice.text for notice in watch.of(Notice) if notice.text.startswith("P2 set up"))
        first, timed, *_ = watch.of(Stage2Checked)
        span = timed.covered - first.covered
        squarings = timed.iteration_time * span / self.sq
        planned = plan.squarings(first.covered, b2) - plan.squarings(timed.covered, b2)
        count = sum(1 for _ in primes.between(first.covered, timed.covered))
        shape = f"D={plan.stride}, {plan.filter or ''} {plan.slots} buffers of {plan.offer.words} words"
        print(f"{method}, {gigabytes:g} GB: {shape}, {plan.bytes // MIB} MiB, for a span of {b2 - START}")
        print(
            f"    {1e-6 / timed.iteration_time:.3f}M of B2 a second, {squarings / count:.3f} sq a prime, "
            f"{squarings / planned:.2f} of the time planned; {set_up},"
            f" a check and a save {timed.check_seconds:.2f} s"
        )
        return plan, timed.iteration_time

    def operations(self, plan: Plan) -> None:
        with closing(self.factory.banks.bank(self.exponent, plan.slots, plan.filter)) as bank:
            for slot in range(plan.slots):
                if slot < 2:
                    bank.write(slot, self.noise(slot))
                else:
                    bank.multiply(slot, slot - 1, [slot - 2])
            costs, many = plan.offer.costs, range(3, min(plan.slots, 35))
            pairs: list[Factor] = [(2, slot) for slot in many]

            def each(slots: range, firsts: range) -> Callable[[], None]:
                return lambda: bank.multiply_each(slots, firsts, [1] * len(slots))

            self._show(bank, "a factor", costs.product(), lambda: bank.multiply(0, 0, many), len(many))
            self._show(bank, "a difference", costs.product(1), lambda: bank.multiply(0, 0, pairs), len(many))
            self._show(bank, "a product in a chain", costs.product(1), each(many[1:], many[:-1]), len(many) - 1)
            apart = costs.each(plan.offer.lanes) if plan.offer.lanes > 1 else costs.product(2)
            self._show(bank, "one of many products", apart, each(many, many), len(many))
            self._show(bank, "copy", None, lambda: bank.copy(0, 1))
            self._show(bank, "read", None, lambda: bank.read(0))
            value = self.noise(2)
            self._show(bank, "write", None, lambda: bank.write(0, value))
            if plan.filter:
                self._convolutions(bank, plan.offer, plan.filter.degree, plan.filter.ring)

    def _convolutions(self, bank: SpectrumBank, offer: Offer, degree: int, length: int) -> None:
        h, ring = range(degree + 1), range(degree + 1, degree + 1 + length)

        def cost(length: int, outputs: int) -> float:
            return offer.costs.convolution(length) + outputs * offer.costs.each(min(offer.lanes, outputs))

        def filter(count: int) -> None:
            planned = cost(length, count)
            self._show(bank, f"filter to {count}", planned, lambda: bank.filter(ring, h, degree, count))

        def product(half: int, length: int) -> None:
            f, g, planned = h[: half + 1], h[half : 2 * half + 1], cost(length, 2 * half + 1)
            into = ring[: 2 * half + 1]
            self._show(bank, f"product of degree {2 * half}", planned, lambda: bank.multiply_polynomials(into, f, g))

        filter(1)
        filter(length - 2 * degree)
        for short in (*SHORT_LENGTHS, length):
            if short <= length:
                product(min(short // 4 - 1, degree // 2), short)

    def _show(
        self, bank: SpectrumBank, name: str, planned: float | None, operation: Callable[[], object], units: int = 1
    ) -> None:
        times = 1
        while True:
            bank.health()  # waits for the bank
            start = time.perf_counter()
            for _ in range(times):
                operation()
            bank.health()
            if (seconds := time.perf_counter() - start) > OPERATION_SECONDS:
                break
            times = min(round(1.2 * times * OPERATION_SECONDS / seconds) + 1, 100 * times)
        note = f" (planned as {planned:.2f})" if planned else ""
        print(f"    {name}: {seconds / times / units / self.sq:.2f} sq{note}")


def main(
    exponent: int = 136279841,
    gigabytes: Annotated[
        list[float] | None, typer.Option(help="Once for each -maxAlloc; 24 and 72 if not given.")
    ] = None,
    seconds: Annotated[float, typer.Option(max=9, help="For each figure.")] = 3.0,
    operations: bool = True,
    fft: Annotated[str | None, typer.Option(help="As -fft.")] = None,
) -> None:
    bench = Bench(exponent, seconds, GpuEngineFactory(choose_device(None), parse_fft(fft) if fft else None))
    bench.squaring()
    bench.stage_1()
    for memory in gigabytes or [24, 72]:
        pairing, slow = bench.stage_2("pairing", memory)
        polynomial, fast = bench.stage_2("polynomial", memory)
        print(f"the polynomial is {slow / fast:.2f} times as fast as pairing with {memory:g} GB")
        for plan in (pairing, polynomial) if operations else ():
            print(f"operations of the bank for {plan.method}, {memory:g} GB:")
            bench.operations(plan)


if __name__ == "__main__":
    typer.run(main)
