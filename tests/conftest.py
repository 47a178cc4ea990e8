from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from scoreline.core.startup import set_up_process

# Tests fit models in this process, as a stage does in its own.
set_up_process()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be imported, which would
# make a test's examples depend on the tests that ran before it.
providers._get_local_constants = lambda: providers._local_constants

# Their tests run whole studies.
SLOW_FOLDERS = {"cli", "examples", "new_study", "pipeline", "report"}


def pytest_itemcollected(item):
    folder = item.path.relative_to(Path(__file__).parent).parts[0]
    if folder in SLOW_FOLDERS or "shared_data" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """Public tables that may not be kept in this repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables are not in ../shared/data")
    return folder
