"""A pytest plugin: an unclosed socket, file, connection or subprocess fails the test that leaks it.

Without it, the ResourceWarning appears in whichever test runs at the next garbage collection.
"""

import gc
import warnings

import pytest
from sqlalchemy import Engine, event

_used_engines = set()


@event.listens_for(Engine, "engine_connect")
def _record_engine(connection):
    _used_engines.add(connection.engine)


def pytest_configure(config):
    # A warning raised in a finalizer reaches pytest as an unraisable exception.
    config.addinivalue_line("filterwarnings", "error::ResourceWarning")
    config.addinivalue_line("filterwarnings", "error::pytest.PytestUnraisableExceptionWarning")


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # The collection after each test then skips all imported objects.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    result = yield
    # Closes idle connections. `Engine.dispose` would also replace the pool, and so leak those
    # that the threads of a module's service have checked out.
    while _used_engines:
        _used_engines.pop().pool.dispose()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        item.funcargs.clear()
        gc.collect()
    leaks = [str(warning.message) for warning in caught if warning.category is ResourceWarning]
    if leaks:
        pytest.fail("\n".join(["The test or its fixtures leaked resources:", *leaks]), False)
    return result
