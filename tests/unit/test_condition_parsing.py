"""What --when accepts."""

import pickle

import pytest

from gpusonde.passes.watches.condition import parse_condition


def test_a_condition_is_a_plain_value():
    condition = parse_condition(" in.uv.x == nan  &&\n(_12 < a[2] || _12)")
    assert {condition} == {pickle.loads(pickle.dumps(condition))}
    assert condition.names == ("in.uv.x", "_12", "a[2]")
    assert str(condition) == "in.uv.x == nan && (_12 < a[2] || _12)"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        *((each, "is missing") for each in ("", "x >", "(x > 1", "x y", "x and y", "(" * 400)),
        *((each, "no arithmetic") for each in ("x - 1 > 0", "isnan(x)", "x < -y", "()")),
        ("x + 1 > 0", r"\+ is not a name"),
        ("x > 1e99999", "1e99999 is not a name"),
        ("x = 1", "write == for ="),
        ("x & y", "write && for &"),
        ("a[i] > 0", "an index must be a number"),
        ("0 < x < 1", "do not chain"),
        ("!x == 1", "in parentheses"),
        ("1 < 2", "needs a name"),
        ("x > nan", "write x == nan"),
        ("!" * 30 + "x", "nested over 20 deep"),
        (" || ".join("x" * 17), "up to 16 comparisons"),
        ("x" * 501, "up to 500 characters"),
    ],
)
def test_a_bad_condition_says_what_is_wrong(text, phrase):
    with pytest.raises(ValueError, match=phrase):
        parse_condition(text)
