"""Findings in programs that others wrote name their buffers. See `make real`."""

import math

import llama
import pytest
from limits import run_limited
from running import GPUSONDE

import gpusonde

pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]
HALF, FLOAT = 2, 4
WIDTH, KEY_WIDTH, INNER_WIDTH, VOCABULARY = 576, 192, 1536, 49152


def test_a_nan_in_a_weight_is_found_at_its_byte_of_the_buffer():
    command = llama.command(planted=math.nan, tokens=1)
    words = [GPUSONDE, "check", "--checks", "nan,inf", "-o", "trace", "--", *command]
    result = run_limited(*words, env=llama.ENVIRONMENT, seconds=1800)
    # Every later NaN follows from this one, by the ranges that the launches wrote.
    (finding,) = gpusonde.open("trace").findings
    # llama.cpp puts the embedding and the last norm first, and ends each layer with ffn_up.
    tensor = INNER_WIDTH * WIDTH * HALF
    layer = 2 * WIDTH * FLOAT + 2 * (WIDTH + KEY_WIDTH) * WIDTH * HALF + 3 * tensor
    layers = int(llama.PLANTED_TENSOR.split(".")[1]) + 1
    start = VOCABULARY * WIDTH * HALF + WIDTH * FLOAT + layers * layer - tensor
    row, column = llama.PLANTED_PLACE
    resource = finding.resource
    assert (resource.offset, resource.range) == (start, tensor)
    assert resource.byte == start + (row * WIDTH + column) * HALF
    assert f"of buffer {resource.number} (256.6 MiB), made at " in result.stderr
    assert "load_tensors" in resource.made_at
