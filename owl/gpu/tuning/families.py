"""What the tuner may change in a plan. A family is a list of changes that exclude each other, likeliest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import log2

from owl.gpu.fft.shapes import HEIGHTS, MAX_MERGED_HEIGHT, MIDDLES, NTT_MIDDLES, WIDTHS, Shape, usual_shapes
from owl.gpu.fft.variant import Plan
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.use import KNOBS, KernelOptions

SHAPES_BY_SIZE = (8, 2, 1)  # how many are tried of the least size that fits, and of the next sizes up


@dataclass(frozen=True)
class Family:
    space: Space
    changes: Sequence[Shape | KernelOptions]

    def __call__(self, plan: Plan) -> Iterator[Plan]:
        """The plan after each change that the device can hold, if need be by giving up another form."""
        space, forms = self.space, vars(plan.variant)
        for change in self.changes:
            if isinstance(change, Shape):
                changed = space.plan(forms, change)
            else:
                changed = replace(space, given={**space.given, **change}).plan(forms, plan.shape)
            if space.obstacle(changed) is None:
                yield changed


def families(space: Space) -> list[Family]:
    free = {knob.field: knob.candidates(space.device.is_gpu) for knob in KNOBS if knob.field not in space.given}
    found = [Family(space, _shapes(space))]
    if "layout_in" in free and "layout_out" in free:  # only equal layouts work in place
        found.append(Family(space, [{"layout_in": layout, "layout_out": layout} for layout in free["layout_in"]]))
    return found + [Family(space, [{field: value} for value in values]) for field, values in free.items()]


def _shapes(space: Space) -> list[Shape]:
    """The best few of each size, taken in turns."""
    usual = [space.shape, *(shape for shape in usual_shapes(space.shape.ntt) if shape.words > space.shape.words)]
    places = {
        shape: (place + step, step)
        for step, (model, count) in enumerate(zip(usual, SHAPES_BY_SIZE, strict=False))
        for place, shape in enumerate(_like(model)[:count])
    }
    return sorted(filter(space.allows, places), key=places.__getitem__)


def _like(model: Shape) -> list[Shape]:
    """The shapes of its size: itself, then those that take two passes, each lot by how little they differ from it."""

    def distance(shape: Shape) -> tuple[bool, float]:
        steps = abs(log2(shape.width / model.width)) + abs(log2(shape.height / model.height))
        return shape != model and shape.height > MAX_MERGED_HEIGHT, steps

    middles = NTT_MIDDLES if model.ntt else MIDDLES
    shapes = (Shape(width, middle, height, model.ntt) for width, middle, height in product(WIDTHS, middles, HEIGHTS))
    return sorted((shape for shape in shapes if shape.words == model.words), key=distance)
