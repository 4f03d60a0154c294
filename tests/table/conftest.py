import pytest

import gaintables as gt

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
