"""Splits the cases of a parametrized test between the default run and the `slow` marker."""

import pytest


def mark_slow_except(values, *fast_values):
    """Return `values` as pytest parameters, all marked `slow` except for `fast_values`."""
    if unknown_values := set(fast_values) - set(values):
        raise ValueError(f"fast_values {unknown_values} are not in values")
    return [
        pytest.param(value, marks=() if value in fast_values else pytest.mark.slow)
        for value in values
    ]
