"""Marking some of a test's cases as slow."""

import pytest


def slow_except(cases, *quick):
    """Return the cases for `parametrize`, with all but the `quick` ones left to `make test-all`."""
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]
