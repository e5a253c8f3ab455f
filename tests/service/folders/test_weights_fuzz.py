"""Any safetensors file is counted or named as faulty, and a damaged one never passes for whole."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainium_support.service.folders.local_weights import read_weights

NAME = "model.safetensors"
SHAPES = st.lists(st.lists(st.integers(1, 5), max_size=3), min_size=1, max_size=4)
KEYS = st.sampled_from(["dtype", "shape", "data_offsets", "__metadata__", "format", "w"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["BF16", "mlx", "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def weigh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")

    def weigh(content):
        (folder / NAME).write_bytes(content)
        weights = read_weights(folder / NAME)
        assert weights.parameters or weights.faults
        assert all(fault.startswith(NAME) for fault in weights.faults)
        assert all(kind.encode() and type(count) is int and count > 0 for kind, count in weights.parameters.items())
        return weights

    return weigh


def file_of(header, size):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(size)


def tensors(shapes):
    header, end = {}, 0
    for number, shape in enumerate(shapes):
        start, end = end, end + 2 * math.prod(shape)
        header[f"w{number}"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    return header, end


@given(SHAPES, st.data())
def test_a_whole_file_is_counted_and_any_part_of_it_is_faulty(weigh, shapes, data):
    content = file_of(*tensors(shapes))
    assert (weigh(content).parameters, weigh(content).faults) == ({"BF16": sum(map(math.prod, shapes))}, [])
    assert weigh(content[: data.draw(st.integers(0, len(content) - 1))]).faults


@given(SHAPES, KEYS, VALUES, st.booleans())
def test_any_value_in_a_header(weigh, shapes, key, value, in_tensor):
    header, size = tensors(shapes)
    (header["w0"] if in_tensor else header)[key] = value
    assert weigh(file_of(header, size)).kind in ("", "mlx")


@given(SHAPES, st.integers(0, 200), st.binary(min_size=1, max_size=8))
def test_any_bytes_in_a_header(weigh, shapes, at, noise):
    content = file_of(*tensors(shapes))
    assert weigh(content[:at] + noise + content[at + len(noise) :]).kind == ""


@given(st.binary(max_size=100))
def test_any_bytes_at_all(weigh, content):
    assert weigh(content).faults
