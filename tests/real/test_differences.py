"""gpusonde diff between two models, and between real drivers. See `make real`."""

import json
import os
import shlex
import struct
from pathlib import Path

import llama
import numpy as np
import pytest
from building import shader
from digesting import EXTENSIONS, kernel
from limits import run_limited
from running import GPUSONDE, cli, command

import gpusonde

pytestmark = pytest.mark.timeout(3600)

DRIVERS = {
    "newer lavapipe": os.environ.get("VK_DRIVER_FILES", ""),
    "older lavapipe": ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))),
    "SwiftShader": "/usr/lib/chromium/vk_swiftshader_icd.json",
}
SIDE = 64
# Drivers round exp, log and sin in their own ways.
ACTIVATION = f"""float x = v[i + {2 * SIDE**2}] / 8;
v[i] = log(1 + exp(x)) + 0.1 * sin(x);"""


def save(path, program, *options, env):
    run = [GPUSONDE, "run", "--digest", *options, "--force", "-o", path, "--", *program]
    result = run_limited(*run, env=env)
    assert result.status == 0, result.stderr[-5000:]
    return result


def differences(*arguments, status):
    result = cli("diff", "--format=jsonl", *arguments)
    assert result.status == status, result.stdout + result.stderr
    return [json.loads(each) for each in result.lines]


def only(records, kind):
    (found,) = (each for each in records if each["record"] == kind)
    return found


def test_one_changed_weight_is_traced_to_its_launch_and_its_one_element():
    # With a prompt of one token, a row of weights makes one element.
    programs = {
        name: llama.command(planted=weight, prompt="The", tokens=2)
        for name, weight in (("good", None), ("bad", 1.5))
    }
    for name, program in programs.items():
        save(name, program, env=llama.ENVIRONMENT)
    first = only(differences("good", "bad", status=1), "first")["a"]
    assert first["kernel"].startswith("mul_mat_vec_f16")

    for name, program in programs.items():
        save(name, program, "--dump-loads", "--launch", first["launch"], env=llama.ENVIRONMENT)
    records = differences("good", "bad", status=1)
    row, column = llama.PLANTED_PLACE
    stores = only(records, "stores")
    assert (stores["elements"], stores["differing"]) == (1536, 1)
    assert stores["first"][0]["index"] == [row]
    (loads,) = (each for each in records if each["record"] == "loads" and each["differing"])
    (weight,) = loads["first"]
    assert (weight["index"], weight["b"]["value"]) == ([row * 576 + column], 1.5)


def test_llama_is_deterministic_and_says_the_same_as_alone():
    alone = run_limited(*llama.command(), env=llama.ENVIRONMENT)
    for threads in ("1", "3"):
        env = llama.ENVIRONMENT | {"LP_NUM_THREADS": threads}
        assert save(threads, llama.command(), env=env).stdout == alone.stdout
    verdict = only(differences("1", "3", status=0), "verdict")
    assert verdict["compared"] >= 8 * 30 * 7 and not verdict["not_compared"]


def save_on(driver, program):
    save(driver, program, env={"VK_DRIVER_FILES": DRIVERS[driver]})
    return next(row["text"] for row in gpusonde.open(driver).log.to_pylist() if row["device"] == 0)


@pytest.mark.parametrize("other", ["older lavapipe", "SwiftShader"])
def test_correct_kernels_are_the_same_on_two_drivers_within_a_tolerance(other):
    np.random.default_rng(1).normal(size=2 * SIDE**2).astype(np.float32).tofile("in")
    Path("constants").write_bytes(struct.pack("4I", SIDE, 0, 0, 0))
    product = command(
        "compute",
        shader=shader("matmul.comp"),
        x=SIDE // 8,
        y=SIDE // 8,
        constants="constants",
        out="product",
        **{"in": "in"},
    )
    activation = command("compute", shader=kernel(ACTIVATION), x=SIDE, **{"in": "product"})
    program = ["sh", "-c", f"{shlex.join(product)} && {shlex.join(activation)}"]
    assert save_on("newer lavapipe", program) != save_on(other, program)
    verdict = only(differences("newer lavapipe", other, "--rtol=1e-3", status=0), "verdict")
    assert verdict["compared"] == 2


def test_a_kernel_that_assumes_a_subgroup_size_is_caught():
    head = EXTENSIONS + "#extension GL_KHR_shader_subgroup_arithmetic : require\n"
    fill = kernel("v[i] = sqrt(float(i));", name="fill")
    body = "float sum = subgroupAdd(v[i]);\nif (i % 8 == 0) v[64 + i / 8] = sum;"
    program = command("compute", first_shader=fill, shader=kernel(body, head=head, name="sum8"))
    for driver in DRIVERS:
        save_on(driver, program)
    differences("newer lavapipe", "older lavapipe", "--rtol=1e-3", status=0)
    first = only(differences("newer lavapipe", "SwiftShader", "--rtol=1e-3", status=1), "first")
    assert (first["a"]["kernel"], first["a"]["launch"]) == ("sum8.comp", 2)
