"""What --log accepts."""

import pytest

from gpusonde.events.log_filter import parse_log_filter
from gpusonde.wire.events import LogType


def levels(text):
    log = parse_log_filter(text)
    return {each.value: level for each in LogType if (level := log.level("vulkan", each.value))}


def every(level, *but):
    return {each.value: level for each in LogType if each.value not in but}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0", {}),
        ("", {}),
        ("3", every(3)),
        ("all", every(1)),
        ("ALL:2", every(2)),
        ("vulkan:4", every(4)),
        ("alloc,KERNEL:2", {"Alloc": 1, "Kernel": 2}),
        (" Alloc , Kernel : 2 ,", {"Alloc": 1, "Kernel": 2}),
        ("Alloc Sync", {"Alloc": 1, "Sync": 1}),
        ("all,Kernel:3", every(1) | {"Kernel": 3}),
        ("all,Sync:0", every(1, "Sync")),
        ("-Sync,all:2", every(2, "Sync")),
        ("-Sync, - Init", every(1, "Sync", "Init")),
    ],
)
def test_the_filter_grammar(text, expected):
    assert levels(text) == expected


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("Aloc", "did you mean Alloc"),
        ("transfer", "did you mean DataTransfer"),
        ("zzz", "use all, vulkan, .* Init"),
        ("Kernel:6", "from 1 to 5"),
        ("9", "from 1 to 5"),
        ("Kernel:", "from 1 to 5"),
        (":2", "no name"),
        ("-Sync:2", "write -Sync"),
    ],
)
def test_a_bad_filter(text, phrase):
    with pytest.raises(ValueError, match=phrase):
        parse_log_filter(text)
