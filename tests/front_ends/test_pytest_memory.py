"""A memory check of a test never passes what it cannot tell from a fault."""

import pytest
from building import library
from iree_models import CPU, compiled
from pytest_runs import reports, run_pytest

pytestmark = pytest.mark.newer_vulkan


def test_a_block_that_only_looks_like_a_pools_is_no_pass():
    suite = f"""
    import ctypes
    @pytest.fixture(scope="session")
    def pool():
        pool = ctypes.CDLL({library("own_pool")!r})
        pool.open_device()
        return pool
    @pytest.fixture
    def grown(pool):
        pool.grow(8 << 20, 4096)
        pool.import_block(1 << 20)
    @pytest.mark.gpusonde(fail_on="leak")
    def test_kept(pool):
        pool.grow(4 << 20, 4096)
    @pytest.mark.gpusonde(fail_on="leak", allow_incomplete=True)
    def test_accepted(pool):
        pool.grow(4 << 20, 4096)
    @pytest.mark.gpusonde(fail_on="leak", allow_incomplete=True)
    def test_filled(pool):
        pool.grow(2 << 20, 2 << 20)
    @pytest.mark.gpusonde(fail_on="leak")
    def test_trimmed(grown, pool):
        pool.grow(4 << 20, 4096)
        pool.trim()
    @pytest.mark.gpusonde(fail_on="leak")
    def test_imported(pool):
        pool.import_block(1 << 20)
    @pytest.mark.gpusonde(max_memory="5M")
    def test_another_check(pool):
        pool.grow(4 << 20, 4096)
    """
    result = run_pytest(suite, "-W", "error::RuntimeWarning")
    failed = reports(result)
    assert [*failed] == ["test_kept", "test_filled", "test_imported"], result.stdout
    assert "the leak check is incomplete: 4 MiB in 1 block" in failed["test_kept"]
    assert "allocated in grow (" in failed["test_kept"]
    assert "leaked 1 MiB in 1 imported allocation" in failed["test_imported"]
    assert "leaked 2 MiB" in failed["test_filled"]


def test_a_peak_that_an_earlier_one_hides_is_no_pass():
    # The squares live only inside the invocation.
    function = """func.func @fN(%a: tensor<Nxf32>) -> tensor<f32> {
        %squares = arith.mulf %a, %a : tensor<Nxf32>
        %held = util.optimization_barrier %squares : tensor<Nxf32>
        %zero = arith.constant dense<0.0> : tensor<f32>
        %sum = linalg.reduce { arith.addf } ins(%held : tensor<Nxf32>) outs(%zero : tensor<f32>)
            dimensions = [0]
        return %sum : tensor<f32>
    }"""
    source = "\n".join(function.replace("N", str(1 << bits)) for bits in (20, 19, 16))
    suite = f"""
    import gpusonde, numpy as np
    @pytest.fixture(scope="module")
    def total():
        model = gpusonde.load_iree({compiled(source, CPU)!r}, device="local-sync")
        return lambda size: model[f"f{{size}}"](np.ones(size, "f"))
    @pytest.mark.gpusonde(max_memory="1M")
    def test_highest(total):
        total(1 << 20)
    @pytest.mark.gpusonde(max_memory="1M")
    def test_hidden(total):
        total(1 << 19)
    @pytest.mark.gpusonde(max_memory="1M")
    def test_small(total):
        for _ in range(10):
            total(1 << 16)
    """
    result = run_pytest(suite)
    failed = reports(result)
    assert [*failed] == ["test_highest", "test_hidden"], result.stdout
    assert "over the limit" in failed["test_highest"]
    assert "incomplete" in failed["test_hidden"]
