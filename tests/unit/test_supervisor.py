import subprocess

import pytest

from videotovecs.standalone import supervisor
from videotovecs.standalone.supervisor import ProcessSpec, Supervisor


@pytest.fixture
def supervise_exits(monkeypatch):
    """Return a function that supervises a process which exits with each of `statuses` in turn."""
    monkeypatch.setattr(supervisor, "_MIN_RESTART_INTERVAL_S", 0)

    def supervise(statuses):
        def spawn():
            process = subprocess.Popen(["sh", "-c", f"exit {statuses.pop(0)}"])
            process.wait()
            return process

        instance = Supervisor()
        instance.start_process(ProcessSpec("The process", spawn))
        instance.supervise_until(lambda: not statuses)

    return supervise


def test_a_configuration_error_at_startup_stops_the_supervisor(supervise_exits):
    with pytest.raises(SystemExit, match="78"):
        supervise_exits([1, 78, 0])


def test_a_process_that_has_worked_is_restarted_after_a_configuration_error(
    supervise_exits, monkeypatch
):
    monkeypatch.setattr(supervisor, "_MIN_PROVEN_UPTIME_S", 0)
    statuses = [1, 78, 78, 0]
    supervise_exits(statuses)
    assert statuses == []
