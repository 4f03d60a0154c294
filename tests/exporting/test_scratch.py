import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gaintables.exporting.c_scratch import scratch_positions
from gaintables.model.graph import Node

NAMES = "abcdef"
operands = st.sampled_from(["power", *NAMES])
steps = st.tuples(st.sampled_from(["ema", "difference"]), st.tuples(operands, operands))


@settings(max_examples=200)
@given(st.lists(steps, min_size=len(NAMES), max_size=len(NAMES)), st.sampled_from(NAMES))
def test_no_value_is_overwritten_before_its_last_use(steps, result):
    nodes = [Node(name, *step, 16) for name, step in zip(NAMES, steps, strict=True)]
    positions, size = scratch_positions(nodes, {"power": (1, 16)}, [result])
    owners, made = np.full(size, "", object), []

    def write(name):
        owners[positions[name] + np.arange(16)] = name
        made.append(name)

    def is_whole(name):
        return (owners[positions[name] + np.arange(16)] == name).all()

    write("power")
    for node in nodes:
        assert all(is_whole(name) for name in node.inputs if name in made)
        write(node.name)
        for average in nodes:
            if average.rule == "ema" and average.inputs[0] == node.name and average.name in made:
                write(average.name)
    assert is_whole(result)
