"""What stands on numba's private parts. A new numba must pass these before the version ceiling is raised."""

import copy

import numpy as np
import pytest

from gaintables.runtime.internals import lanes
from gaintables.runtime.internals.compiling import compiled, universal
from gaintables.runtime.internals.lanes import WIDTH
from gaintables.runtime.internals.structs import Matrix, Struct, Vector, virtual


class Shape(Struct, frozen=True):
    scale: float

    @virtual
    @compiled
    def area(self, sides: Vector) -> float:
        return self.scale * sides[0] * sides[1]


class Square(Shape):
    pass


class Triangle(Shape):
    parts: int

    @compiled
    def area(self, sides: Vector) -> float:
        return self.scale * sides[0] * sides[1] / self.parts


class Survey(Struct):
    shape: Shape
    sides: Matrix
    total: float
    is_done: bool


@compiled
def add_up(survey):
    for row in range(len(survey.sides)):
        survey.total += survey.shape.area(survey.sides[row])
    survey.is_done = True


@pytest.mark.parametrize(("shape", "total"), [(Square(scale=2), 29), (Triangle(scale=2, parts=4), 8)])
def test_compiled_code_reads_and_writes_fields_and_calls_a_subclass(shape, total):
    survey = Survey(shape=shape, sides=np.float32([[1, 2, 9], [3, 4, 9]]), total=1)
    add_up(survey)
    assert (survey.total, survey.is_done) == (total, True)
    assert len(add_up.signatures) == 1


def test_a_struct_refuses_what_compiled_code_would_misread():
    sides = np.zeros((2, 2), np.float32)
    for wrong in {"sides": sides.T}, {"sides": sides[0]}, {"sides": np.float64(sides)}, {"shape": Survey()}:
        with pytest.raises(TypeError):
            Survey(**wrong)
    with pytest.raises(TypeError):
        copy.copy(Survey())
    with pytest.raises(AttributeError):
        Square().scale = 3


@universal
def formula(a, b):
    return np.maximum(a / b - 1, b * 0.5)


@compiled
def on_lanes(x, y, out):
    a, b = lanes.load(x, 1), lanes.load(y, 0)
    lanes.store(out, 0, formula(a, b))
    lanes.store(out, WIDTH, lanes.where(a < b, min(a, 0), lanes.to_float(lanes.truncate(b) << 1)))
    return lanes.total(a), lanes.largest(b), lanes.any_of(a > 99)


def test_vectors_compute_what_numpy_does():
    x, y = np.float32(np.random.default_rng(0).normal(0, 5, (2, WIDTH + 1)))
    a, b, out = x[1:], y[:-1], np.empty((2, WIDTH), np.float32)
    assert on_lanes(x, y, out) == (pytest.approx(a.sum()), b.max(), False)
    np.testing.assert_allclose(out, [formula(a, b), np.where(a < b, np.minimum(a, 0), 2 * np.trunc(b))], 1e-6)
