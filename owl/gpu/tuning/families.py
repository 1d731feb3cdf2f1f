"""The changes that the tuner may make to a plan. A family is a list of changes that exclude each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log2

from owl.gpu.fft.fft_flag import fitting_shapes
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape, all_shapes
from owl.gpu.fft.variant import Variant
from owl.gpu.tuning.estimate import estimated_microseconds
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.use import OPTIONS, KernelOptions

SHAPES_BY_SIZE = (8, 2, 1)  # how many are tried of the usual size, and of the two sizes that should come nearest to it


@dataclass(frozen=True)
class Family:
    space: Space
    changes: Sequence[Shape | KernelOptions]  # the likeliest to gain first

    def __call__(self, plan: Plan) -> Iterator[Plan]:
        """Yield the plan after each change that the device can run, if need be by giving up another option."""
        space, options = self.space, vars(plan.variant)
        for change in self.changes:
            if isinstance(change, Shape):
                changed = space.plan(options, change)
            else:
                changed = replace(space, given={**space.given, **change}).plan(options, plan.shape)
            if space.obstacle(changed) is None:
                yield changed


def families(space: Space) -> list[Family]:
    free = {each.field: each.candidates(space.device.is_gpu) for each in OPTIONS if each.field not in space.given}
    found = [Family(space, _shapes(space))]
    if "layout_in" in free and "layout_out" in free:  # only equal layouts work in place
        found.append(Family(space, [{"layout_in": layout, "layout_out": layout} for layout in free["layout_in"]]))
    return found + [Family(space, [{field: value} for value in values]) for field, values in free.items()]


def _shapes(space: Space) -> list[Shape]:
    """Return the best few shapes of each size, taking the sizes in turn."""
    most = space.device.handle.max_work_group_size
    shapes = [shape for shape in all_shapes(space.shape.type) if Plan(0, shape, Variant()).threads <= most]
    others = [*fitting_shapes(space.exponent, space.shape.type), *(shape for shape in shapes if shape.has_long_middle)]
    models = {space.shape.words: space.shape}
    for shape in sorted(filter(space.allows, others), key=estimated_microseconds):
        models.setdefault(shape.words, shape)
    places = {
        shape: (place + step, step)
        for step, (model, count) in enumerate(zip(models.values(), SHAPES_BY_SIZE, strict=False))
        for place, shape in enumerate(_of_same_size(model, shapes)[:count])
    }
    return sorted(filter(space.allows, places), key=places.__getitem__)


def _of_same_size(model: Shape, shapes: Sequence[Shape]) -> list[Shape]:
    """Return the model, then the shapes of its size that take two passes, then the rest, the most similar first."""

    def distance(shape: Shape) -> tuple[bool, float]:
        steps = abs(log2(shape.width / model.width)) + abs(log2(shape.height / model.height))
        return shape != model and shape.height > MAX_MERGED_HEIGHT, steps

    return sorted((shape for shape in shapes if shape.words == model.words), key=distance)
