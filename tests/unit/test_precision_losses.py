"""The limit of the precision check, and what it says of the launches that are over it."""

import pytest

from gpusonde.events.firings import Firing
from gpusonde.events.origins import Origin
from gpusonde.events.precision_losses import Loss, Losses
from gpusonde.request.parsers import parse_share
from gpusonde.text import percentage


@pytest.mark.parametrize(("text", "share"), [("5%", 0.05), ("0.01", 0.01), (" 250% ", 2.5)])
def test_a_limit_is_a_percentage_or_a_fraction(text, share):
    assert parse_share(text) == share


@pytest.mark.parametrize(
    ("text", "words"),
    [("much", "like 5%"), ("0", "above zero"), ("nan", "above zero"), ("5", "add the sign")],
)
def test_any_other_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        parse_share(text)


def test_a_percentage_has_two_digits_and_no_exponent():
    ratios = (0, 1e-9, 0.000314, 0.05, 0.996, 123.4)
    assert list(map(percentage, ratios)) == [
        "0%",
        "under 0.0001%",
        "0.031%",
        "5%",
        "100%",
        "12,340%",
    ]


def test_a_site_has_its_first_launch_and_its_worst_and_counts_each_once():
    losses = Losses()
    for launch, error in ((7, 0.9), (7, 0.2), (3, 0.1), (9, 0.3)):
        firing = Firing(1, 0, (0, 0, 0), Origin(launch=launch))
        losses.add(4, Loss(firing, "output 0", error, 1000, 2, 0))
    assert losses.by_site[4].launches == 3
    assert str(losses.by_site[4]) == (
        "the error is 10% of the 1,000 values stored in output 0; 2 flushed to zero; "
        "at worst 90%, in launch 7"
    )
