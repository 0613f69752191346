"""Nothing in a release's public interface disappears or changes. Additions pass.

`scripts/release_contract.py` writes the snapshots. For a deliberate breaking change, edit that
element in the snapshot, and give the upgrade step in the changelog.
"""

import json
from pathlib import Path

import pytest

from tests.support.processes import find_free_port, run_command
from tests.support.releases import contract

SNAPSHOTS = sorted(Path(__file__).parents[1].glob("releases/*/contract.json"))


@pytest.fixture(scope="module", params=SNAPSHOTS, ids=lambda path: path.parent.name)
def snapshot(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def current_contract():
    return contract.describe_contract()


def test_no_element_is_removed_or_changed(snapshot, current_contract):
    changes = list(contract.find_breaking_changes(snapshot["elements"], current_contract))
    assert not changes, "\n".join(changes)


def test_every_documented_error_code_exists(snapshot, current_contract):
    returned = {
        value.split()[-1] for name, value in current_contract.items() if name.startswith("error ")
    }
    assert set(snapshot["error_codes"]) - returned - contract.find_string_literals() == set()


def test_client_commands_read_the_api_key_variable():
    url = f"http://127.0.0.1:{find_free_port()}"
    result = run_command("evaluate", url=url, api_key="invalid\x01key")
    assert "VIDEOTOVECS_API_KEY" in result.stderr
