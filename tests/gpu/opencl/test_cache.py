import numpy as np
import pyopencl as cl
import pytest

from owl.gpu.opencl import cache
from tests.gpu.kit import device

TEXT = "kernel void f(global int *a) { *a = ANSWER; }"


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """Records each source that reaches the compiler, and makes the driver seem to have no cache."""
    texts, program = [], cl.Program

    def recording(context, *source):
        texts.extend(part for part in source if isinstance(part, str))
        return program(context, *source)

    monkeypatch.setattr(cache, "FOLDER", tmp_path / "cache")
    monkeypatch.setattr(cache, "has_src_build_cache", lambda handle: False)
    monkeypatch.setattr(cache, "cl", type("cl", (), {"Program": staticmethod(recording), "Error": cl.Error}))
    return texts


def answer_of_build(answer):
    program = cache.cached_build(device(), TEXT, [f"-DANSWER={answer}"])
    queue, found = cl.CommandQueue(device().context), np.zeros(1, np.int32)
    buffer = cl.Buffer(device().context, cl.mem_flags.READ_WRITE, found.nbytes)
    cl.Kernel(program, "f")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, found, buffer)
    return found[0]


def test_each_build_is_compiled_once(compiled):
    assert [answer_of_build(answer) for answer in (1, 2, 1, 2)] == [1, 2, 1, 2]
    assert len(compiled) == 2


def test_a_damaged_build_is_compiled_again(compiled):
    answer_of_build(7)
    (path,) = (cache.FOLDER / "kernels").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert (answer_of_build(7), answer_of_build(7), len(compiled)) == (7, 7, 2)


def test_a_cache_that_cannot_be_written_stops_nothing(compiled):
    cache.FOLDER.write_text("a file in the folder's place")
    assert answer_of_build(7) == 7
