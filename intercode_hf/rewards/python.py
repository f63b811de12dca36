"""The strict Python rules: every test passes, judged on plain data that left the submitted code's process."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from intercode_hf.rewards.score import Score, partial

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Verdict:
    test: str
    passed: bool
    got: str  # the value returned, or what went wrong


def same_value(value: object, expected: object) -> bool:
    """Python's `==`, forgiving the last digits of a float."""
    if value == expected:
        return True
    if isinstance(value, float | int) and isinstance(expected, float | int):
        inexact = isinstance(value, float) or isinstance(expected, float)
        return inexact and max(abs(value), abs(expected)) < 1e300 and _close(value, expected)
    if isinstance(value, list | tuple) and isinstance(expected, list | tuple) and type(value) is type(expected):
        return len(value) == len(expected) and all(map(same_value, value, expected))
    if isinstance(value, dict) and isinstance(expected, dict):
        return value.keys() == expected.keys() and all(same_value(value[key], expected[key]) for key in value)
    return False


def _close(value: float, expected: float) -> bool:
    return abs(value - expected) < 0.5 and math.isclose(value, expected, rel_tol=TOLERANCE, abs_tol=1e-12)


def score_tests(verdicts: Sequence[Verdict]) -> Score:
    failed = [verdict for verdict in verdicts if not verdict.passed]
    if not failed:
        return Score(1.0, f"all {len(verdicts)} tests pass")
    reason = f"{len(failed)} of {len(verdicts)} tests fail; the first {failed[0].got}"
    return partial(1 - len(failed) / len(verdicts), reason, [f"{v.test.strip()}: {v.got}" for v in failed])
