import pytest

from tests.support.service_harness import FIXTURE_LIMITS, run_fresh_service


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory):
    source_directory = tmp_path_factory.mktemp("sources")
    with run_fresh_service(source_roots=source_directory.as_uri(), **FIXTURE_LIMITS) as service:
        service.source_directory = source_directory
        yield service


@pytest.fixture
def empty_service(shared_service):
    """The session's `serve` process, with no videos. Its genres and events remain."""
    for video in list(shared_service.api.iterate_videos()):
        shared_service.api.delete(f"/videos/{video['id']}").raise_for_status()
    return shared_service
