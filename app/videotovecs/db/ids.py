"""Public ids."""

import secrets
from typing import Literal

# A leading letter keeps a spreadsheet from reading an id as a number.
_PREFIXES = {"video": "v", "classifier": "m", "clustering": "g", "cluster": "c"}


def generate_id(kind: Literal["video", "classifier", "clustering", "cluster"]) -> str:
    return _PREFIXES[kind] + secrets.token_hex(8)
