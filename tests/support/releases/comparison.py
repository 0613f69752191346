"""Compare a recorded JSON value with the current one."""

import math

TOLERANCE = 1e-4
"""For floats that are computed per request, whose rounding depends on the CPU."""


def find_differences(expected, actual, path="$"):
    """Yield a message for each value of `expected` that differs. New object keys are allowed."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path} has {len(actual)} items, expected {len(expected)}"
        else:
            for index, pair in enumerate(zip(expected, actual, strict=True)):
                yield from find_differences(*pair, f"{path}[{index}]")
    elif isinstance(expected, float) and isinstance(actual, float):
        if not math.isclose(expected, actual, rel_tol=0, abs_tol=TOLERANCE):
            yield f"{path} is {actual}, expected {expected}"
    elif expected != actual:
        yield f"{path} is {actual!r}, expected {expected!r}"
