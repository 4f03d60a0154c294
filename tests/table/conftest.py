import numpy as np
import pytest

import gaintables as gt
from gaintables.model import Model
from gaintables.model.graph import Node

SMALL = {"xi_db": (-24, 12), "gamma_db": (-12, 30), "tolerance_db": 0.3}


@pytest.fixture(scope="session")
def small_table():
    table = gt.build("l-lsa", **SMALL)
    assert table.patches
    return table


@pytest.fixture(scope="session")
def small_binary():
    """Its upper threshold diverges inside the range, and its continuous table is its own."""
    return gt.build("bg2", estimator="chi-mmse", nu=0.4, floor=0.1, **SMALL)


@pytest.fixture(scope="session")
def small_model():
    """A gate on each bin's level."""
    gate = (np.float32([[-6, -6], [0, 0], [6, 6]]),)
    nodes = (
        Node("level", "log2", ("power",), 256, span=(-20, 10)),
        Node("top", "peak", ("level",), 256, span=(-20, 10)),
        Node("speech", "probability", ("top", "level"), 16, gate),
        Node("gain", "probability", ("level", "top"), 128, gate),
        Node("upper_gain", "linear", ("gain",), 128, (np.eye(128, dtype=np.float32),)),
    )
    return Model(
        "gate", 0.032, 0.016, None, nodes, ("gain", "upper_gain"), "speech", 8000, 30, {"credit": "Zoë"}
    )
