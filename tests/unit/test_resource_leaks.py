from pathlib import Path

import pytest

TEST_MODULE_SOURCE = """
import socket
import pytest

@pytest.fixture
def unclosed_socket():
    return socket.socket()

def test_leak():
    socket.socket()

def test_leak_in_reference_cycle():
    cycle = [socket.socket()]
    cycle.append(cycle)

def test_leak_in_fixture(unclosed_socket):
    pass

@pytest.mark.filterwarnings("error")
def test_no_leak():
    import gc
    socket.socket().close()
    gc.collect()
"""


@pytest.mark.slow
def test_a_leak_fails_the_test_that_causes_it(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(TEST_MODULE_SOURCE)
    result = pytester.runpytest_subprocess("-p", "tests.support.resource_leaks", "-rfE")
    summary = [line for line in result.outlines if line.startswith(("FAILED", "ERROR"))]
    assert {line.split("::")[1].split()[0] for line in summary} == {
        "test_leak",
        "test_leak_in_reference_cycle",
        "test_leak_in_fixture",
    }
