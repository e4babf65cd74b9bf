"""What the reference concludes from its runs of a case. A list of outputs stands in for them."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from written_cases import BUFFER, as_bytes, case_of, code_of

from gpusonde.cases.manifest import Device
from gpusonde.replay import reference
from gpusonde.replay.running import Ran

VARIES = "its results vary on the reference too; try gpusonde check for a race"


@pytest.mark.parametrize(
    ("outputs", "rtol", "expected"),
    [
        ([1], None, (True, 0, "")),
        ([1.00001], None, (False, 0, "")),
        ([2] * 6, None, (False, 1, "")),
        ([2, 3], None, (False, 0, VARIES)),
        ([2, 2, 2, 3], None, (False, 0, VARIES)),
        ([1.00001] * 6, 0, (False, 1, "")),
        ([1.00001, 1.00002], 0, (False, 0, VARIES)),
    ],
)
def test_only_a_difference_that_repeats_is_one(outputs, rtol, expected, monkeypatch):
    runs = (Ran(Device("other"), {BUFFER: as_bytes(np.float32([each]))}) for each in outputs)
    monkeypatch.setattr(reference, "Devices", lambda *_, **__: SimpleNamespace())
    monkeypatch.setattr(reference, "run_case", lambda *_: next(runs))
    monkeypatch.setattr(reference, "_REPEATING_SECONDS", math.inf)
    code = code_of("layout(binding = 0) buffer B { float sum; };", "sum += i;")
    judge = reference.Reference(reference.Question.of(None, rtol, None)).judge
    judgement = judge(case_of(code, np.float32([1])))
    assert (judgement.is_identical, len(judgement.differences), judgement.gap) == expected
