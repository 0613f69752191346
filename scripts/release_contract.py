"""Write the contract test's snapshot. Run it once per release, with that release's interpreter.

RELEASE/.venv/bin/python -m scripts.release_contract RELEASE tests/releases/VERSION
"""

import argparse
import json
from pathlib import Path

import videotovecs
from tests.support.releases import contract


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", type=Path, help="A checkout of the release.")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    if not Path(videotovecs.__file__).is_relative_to(arguments.repository.resolve()):
        parser.error(f"videotovecs is imported from {videotovecs.__file__}, outside `repository`.")
    snapshot = {
        "elements": contract.describe_contract(),
        "error_codes": contract.find_documented_error_codes(arguments.repository),
    }
    text = json.dumps(snapshot, indent=0, sort_keys=True)
    (arguments.output_directory / "contract.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
