from contextlib import closing

import pytest

from tests.support.fake_models import install_fake_encoders
from tests.support.service_harness import FIXTURE_LIMITS
from videotovecs.services.context import AppContext

LONG_POLL_INTERVAL_S = 0.03
"""A fake extractor ends a job long before the default interval has passed."""


@pytest.fixture
def library_settings(servers):
    """The Settings of a new, migrated library."""
    with servers.create_library() as settings:
        yield settings


@pytest.fixture
def context(library_settings):
    """An AppContext with fake query encoders on an empty library, without an API or workers."""
    with closing(AppContext(library_settings)) as context:
        install_fake_encoders(context)
        yield context


@pytest.fixture
def empty_service(servers, tmp_path_factory, monkeypatch):
    """The in-process API and workers on a new library."""
    monkeypatch.setattr("videotovecs.api.change_watcher.POLL_INTERVAL_S", LONG_POLL_INTERVAL_S)
    source_directory = tmp_path_factory.mktemp("sources")
    with servers.run_service(source_roots=source_directory.as_uri(), **FIXTURE_LIMITS) as service:
        service.source_directory = source_directory
        yield service
