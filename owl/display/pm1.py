"""The lines of P-1. AutoPrimeNet reads the length of stage 1, and the progress of both stages, from those with P1
and P2 before a number or before `B1=`."""

from owl.arithmetic.binary import MIB
from owl.display.lines import describe, duration, percent, tally
from owl.tasks.pm1 import events


@describe.register
def _(event: events.DoesNotPay, exponent: int) -> str:
    return (
        f"P-1 would cost more than it saves, after trial factoring to {event.tf_bits:g} bits and with "
        f"{event.tests_saved:g} tests saved; give -B1 to run it all the same"
    )


@describe.register
def _(event: events.LeftOut, exponent: int) -> str:
    return f"P-1 {'ends after stage 1' if event.has_stage_1 else 'is left out'}: {event.reason}"


@describe.register
def _(event: events.Resumed, exponent: int) -> str:
    stage_2 = f", and stage 2 to {event.b2}" if event.b2 else ""
    done = "stage 1" if event.has_stage_1 else "part of stage 1"
    return f"P-1 goes on from {event.savefile}, which holds {done} for B1={event.b1}{stage_2}"


@describe.register
def _(event: events.Outlook, exponent: int) -> str:
    bounds = f"B1={event.b1}, " + (f"B2={event.b2}" if event.b2 else "stage 1 only")
    chosen = f" (owl chose {' and '.join(event.chosen)})" if event.chosen else ""
    odds = f"{event.chance:.2%} chance of a factor above {event.tf_bits:g} bits"
    time = "" if event.seconds is None else f"; about {_span(event.seconds)}"
    return f"P-1 with {bounds}{chosen}: {odds}{time}"


@describe.register
def _(event: events.Planned, exponent: int) -> str:
    plan = event.plan
    shape = f", degree {plan.filter.degree}, ring {plan.filter.ring}" if plan.filter else ""
    return (
        f"P-1 stage 2 from {event.low} to {event.high} by {plan.method} (D={plan.stride}{shape}): "
        f"{plan.slots} buffers of {_size(plan.offer.slot_bytes)}, {_size(plan.bytes)} in all"
    )


@describe.register
def _(event: events.AllocationFailed, exponent: int) -> str:
    return f"plans stage 2 again with less memory: {event.reason}"


@describe.register
def _(event: events.PolynomialFailed, exponent: int) -> str:
    return f"plans stage 2 again by pairing: {event.reason}"


@describe.register
def _(event: events.Stage1Began, exponent: int) -> str:
    extension = f", to extend B1={event.base_b1}" if event.base_b1 else ""
    return f"P1 B1={event.b1}, B2={event.b2 or event.b1}; {event.bits} bits{extension}; starting at {event.done}"


@describe.register
def _(event: events.Stage2Began, exponent: int) -> str:
    return f"P2 set up in {event.setup_seconds:.2f}s"


@describe.register
def _(event: events.Stage2Checked, exponent: int) -> str:
    speed = f"{1 / max(event.pace, 1e-12):.0f} of B2 a second; ETA {duration((event.b2 - event.covered) * event.pace)}"
    check = f"(check {event.check_seconds:.2f}s){tally(event.errors)}"
    return f"P2 {event.covered}/{event.b2}: {percent(event.covered, event.b2)}; {speed} {check}"


@describe.register
def _(event: events.GcdEnded, exponent: int) -> str:
    return f"P{event.stage} GCD: {', '.join(map(str, event.factors)) or 'no factor'} ({event.seconds:.1f}s)"


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _size(size: int) -> str:
    return f"{size / MIB:.1f} MiB" if size >= MIB else f"{size / 1024:.1f} KiB"
