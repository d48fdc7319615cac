import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    threadpool_limits(1)


@pytest.fixture(scope="session")
def data():
    """The folder of test files that others made."""
    if "SVMRL_TEST_DATA" not in os.environ:
        pytest.skip("SVMRL_TEST_DATA does not name the folder of outside test data")
    return Path(os.environ["SVMRL_TEST_DATA"])
