"""The options of -use and -carry: their names, and which values owl tries by itself."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from owl.errors import OwlError
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import BOTH, EIGHT_POINTS, NEITHER, ONLY_WIDTH, SIXTEEN_POINTS, TALL, Layout, PerPass, Variant

KernelOptions = Mapping[str, Any]  # some of Variant's fields, each with a value

LONGEST_RING = 1023


class Need(Enum):
    NVIDIA = "NVIDIA's compiler"
    ASSEMBLY = "NVIDIA's inline assembly"
    SM_70 = "the assembly of NVIDIA's GTX 16, RTX 20 and later"
    SM_80 = "the assembly of NVIDIA's RTX 30 and later"
    CACHE_CONTROL = "NVIDIA's control of the L2 cache (Hopper and later)"


@dataclass(frozen=True)
class Option:
    """A name of -use, or -carry, which sets one field of Variant."""

    name: str
    field: str
    values: Mapping[str, Any]  # by what follows the name; of two with the same value, the later is an alias
    tuned_values: str  # where owl starts, then what the tuner tries, likeliest first
    needs: Need | None = None  # for any value but the portable one
    gpu_only: bool = False  # a CPU gets the portable value unless the user gives another
    separator: str = "="  # between name and value

    @property
    def portable(self) -> Any:
        return getattr(Variant(), self.field)

    @property
    def implied_value(self) -> str:
        """The value that the name alone stands for: on, or else the first value that owl tries that is not off."""
        return (
            "1" if self.values.keys() == {"0", "1"} else next(text for text in self.tuned_values.split() if text != "0")
        )

    def candidates(self, is_gpu: bool) -> list[Any]:
        return (
            [self.values[text] for text in self.tuned_values.split()]
            if is_gpu or not self.gpu_only
            else [self.portable]
        )

    def text(self, variant: Variant) -> str:
        return next(text for text, value in self.values.items() if value == getattr(variant, self.field))

    def spell(self, variant: Variant) -> str:
        return f"{self.name}{self.separator}{self.text(variant)}"


def _numbers(*numbers: int) -> dict[str, int]:
    return {str(number): number for number in numbers}


_SWITCH = {"0": False, "1": True}
_PASSES = {"0": NEITHER, "1": BOTH, "WIDTH": ONLY_WIDTH, "HEIGHT": PerPass(False, True)}
_POINTS = {"16": SIXTEEN_POINTS, "8": EIGHT_POINTS, "8:16": PerPass(8, 16), "16:8": PerPass(16, 8)}
_LAYOUTS = {"1": Layout(1, 2), "2": Layout(2, 2), "3": Layout(4, 1), "4": Layout(2, 4), "5": Layout(2048, 2)}
_LAYOUTS |= {"6": TALL}
_IN = _LAYOUTS | {"1A": _LAYOUTS["1"]}
_OUT = _IN | {"0": _LAYOUTS["1"]}

CARRY = Option("-carry", "fused_carry", {"short": True, "long": False}, "short long", gpu_only=True, separator=" ")

# The tuner goes down this table.
OPTIONS = (
    Option("KEEP_POINTS", "keep_points", _numbers(*range(256)), "0 12 24 36", Need.SM_80),
    Option("POINTS", "points_per_thread", _POINTS, "16 8 8:16 16:8", gpu_only=True),
    Option("JOIN_PASSES", "join_passes", _SWITCH, "0 1", Need.SM_70),
    Option("FOUR_COLUMNS", "four_columns", _SWITCH, "0 1", gpu_only=True),
    Option("REGISTERS", "registers", _numbers(0, *range(32, 256)), "128 0 112 168", Need.NVIDIA),
    Option("FEW_REGISTERS", "few_registers", _SWITCH, "0 1", Need.NVIDIA),
    Option("CHANNELS_APART", "channels_apart", _numbers(0, 1, 2), "0 1 2", Need.ASSEMBLY),
    Option("LOCAL_PAD", "pad", _PASSES, "1 0 WIDTH HEIGHT"),
    Option("T2_SHUFFLE", "t2_shuffle", _PASSES, "1 0 WIDTH HEIGHT"),
    Option("CARRY_RING", "carry_ring", _numbers(0, *range(2, LONGEST_RING + 1)), "0 512 256", gpu_only=True),
    Option("CHAIN", "chain", _SWITCH, "0 1"),
    Option("END_AROUND", "end_around", _SWITCH, "1 0", Need.SM_70),
    Option("IMAD_SUMS", "imad_sums", _SWITCH, "0 1", Need.ASSEMBLY),
    Option("KEEP_CARRIES", "keep_carries", _SWITCH, "0 1", Need.SM_80),
    Option("PREFETCH_HEIGHT", "prefetch_height", _numbers(*range(4096)), "0 200 300", Need.CACHE_CONTROL),
    Option("PREFETCH_WIDTH", "prefetch_width", _numbers(*range(4096)), "0 200 300", Need.CACHE_CONTROL),
    Option("OVERLAP", "overlap", _numbers(*range(1024)), "0 128", Need.CACHE_CONTROL),
    Option("WARM_UP", "warm_up", _numbers(*range(256)), "0 16", Need.ASSEMBLY),
    CARRY,
    Option("MERGED_MIDDLE", "merged_middle", _SWITCH, "1 0"),
    Option("NO_ASM", "ptx", {"0": True, "1": False}, "0 1", Need.ASSEMBLY),
    Option("WORKINGIN", "layout_in", _IN, "2 4 6 1 3 5", separator=""),
    Option("WORKINGOUT", "layout_out", _OUT, "2 4 6 1 3 5", separator=""),
)

_BY_NAME = {option.name: option for option in OPTIONS if option is not CARRY}

# Each name that stands alone, as an option's name and a value.
_WORDS = {
    **{name: (name, option.implied_value) for name, option in _BY_NAME.items()},
    **{
        name + text: (name, text) for name, option in _BY_NAME.items() if not option.separator for text in option.values
    },
    **{f"NO_{name}": (name, "0") for name in ("MERGED_MIDDLE", "T2_SHUFFLE")},
}


@dataclass(frozen=True)
class Use:
    """The options that the -use flags ask for."""

    chosen: tuple[tuple[str, str], ...] = ()  # an option's name and a value, in the order given

    def options(self, carry: str | None = None) -> KernelOptions:
        """Return the fields of Variant that it sets. Of two values for one option, the later counts."""
        options = {_BY_NAME[name].field: _BY_NAME[name].values[text] for name, text in self.chosen}
        return options | ({CARRY.field: CARRY.values[carry]} if carry else {})

    def refuse_clashes(self) -> None:
        first: dict[str, str] = {}
        for name, text in self.chosen:
            option = _BY_NAME[name]
            if option.values[first.setdefault(name, text)] != option.values[text]:
                head = name + option.separator
                raise OwlError(f"-use {head}{first[name]} and {head}{text} are of one family; give only one")


def parse_use(lists: Iterable[str], other_names: Iterable[str] = ()) -> Use:
    """Read lists of NAME or NAME=value, with commas between. A misspelling may also be one of `other_names`."""
    chosen = []
    for word in filter(None, (word.strip() for words in lists for word in words.split(","))):
        name, equals, text = word.partition("=")
        if equals and name in _BY_NAME and text in _BY_NAME[name].values:
            chosen.append((name, text))
        elif name in _WORDS and word in (name, f"{name}=1") and not (equals and name in _BY_NAME):
            chosen.append(_WORDS[name])
        else:
            raise OwlError(f"-use {word!r}: {_hint(name, other_names)}")
    return Use(tuple(chosen))


def _hint(name: str, other_names: Iterable[str]) -> str:
    if name in _BY_NAME:
        texts = list(_BY_NAME[name].values)
        listed = sorted(texts) if len(texts) < 10 else [*texts[:3], "...", texts[-1]]
        return f"{name} takes one of {', '.join(listed)}"
    if name in _WORDS:
        return f"{name} takes no value"
    # A misspelling of one of owl's own names is likelier than one of a name that would be ignored.
    for names, cutoff in (_WORDS, 0.8), (other_names, 0.8), (_WORDS, 0.5):
        if alike := difflib.get_close_matches(name.upper(), sorted(names), n=1, cutoff=cutoff):
            return f"no such name; did you mean {alike[0]}?"
    return f"no such name; owl has {', '.join(_BY_NAME)}"


def spell_use(variant: Variant) -> str:
    return ",".join(option.spell(variant) for option in _BY_NAME.values())


def spell_options(options: KernelOptions) -> str:
    variant = Variant(**options)
    return ", ".join(option.spell(variant) for option in OPTIONS if option.field in options)


def spell_plan(plan: Plan) -> str:
    """Return the flags that give this very build."""
    return f"-use {spell_use(plan.variant)} {CARRY.spell(plan.variant)} -fft {plan.shape}"
