import pytest

import gaintables as gt


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Fill the cache of compiled code, so that no subprocess has to announce compiling."""
    gt.Enhancer(16_000)
