import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

pytest.register_assert_rewrite("tests.support.api_client")
pytest_plugins = ["pytester", "tests.support.resource_leaks"]

TESTS_DIRECTORY = Path(__file__).parent
TIERS = ("unit", "integration", "models", "e2e")
"""Each is a subdirectory, and the marker of the tests in it."""


def pytest_itemcollected(item):
    tier = item.path.relative_to(TESTS_DIRECTORY).parts[0]
    if tier in TIERS:
        item.add_marker(tier)


def pytest_ignore_collect(collection_path, config):
    """With `-m "TIER"` or `-m "TIER and ..."`, skip the slow imports of the other tiers."""
    words = config.getoption("markexpr").split()
    if words and words[0] in TIERS and "or" not in words:
        is_tier = collection_path.parent == TESTS_DIRECTORY and collection_path.name in TIERS
        if is_tier and collection_path.name != words[0]:
            return True
    return None


def pytest_collection_finish():
    # Matrices in tests are small, so more BLAS threads only spin. Child processes are unaffected.
    threadpool_limits(1, "blas")


@pytest.fixture(scope="session")
def evaluation_data_directory():
    """The directory of public evaluation data: msrvtt, actions, coco, clips and formats."""
    directory = os.environ.get("VIDEOTOVECS_TEST_DATA")
    if not directory:
        pytest.skip("VIDEOTOVECS_TEST_DATA is not set to the evaluation data directory")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def servers():
    """The Postgres and Valkey servers of the session, on which a test creates its libraries."""
    from tests.support.shared_servers import run_shared_servers  # Unit tests do not import it.

    with run_shared_servers() as servers:
        yield servers


@pytest.fixture
def api(empty_service):
    """The client of the tier's `empty_service`."""
    return empty_service.api
