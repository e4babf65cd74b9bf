"""Modules of SPV_ARM_graph, which have a graph where a shader has functions."""

import sys
from array import array
from pathlib import Path

import pytest
from running import cli, execute

import gpusonde
from gpusonde.spirv.ir import spec
from gpusonde.spirv.ir.editor import encode
from gpusonde.spirv.ir.module import DataGraphError, Module, ModuleError, string_words
from gpusonde.spirv.ir.spec import Capability, Decoration, Op, StorageClass

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]


def graph_instructions():
    """A graph that hands its input on as its output."""
    uint, real, zero, one, shape_type, shape, tensor, pointer, source, target = range(1, 11)
    graph_type, graph, value, bound = range(11, 15)
    capabilities = ("Shader", "VulkanMemoryModel", "TensorsARM", "GraphARM")
    return [
        [spec.MAGIC, 0x10600, 0, bound, 0],
        *(encode(Op.Capability, getattr(Capability, name)) for name in capabilities),
        encode(Op.Extension, *string_words("SPV_ARM_tensors")),
        encode(Op.Extension, *string_words("SPV_ARM_graph")),
        encode(Op.MemoryModel, spec.AddressingModel.Logical, spec.MemoryModel.Vulkan),
        *(encode(Op.Decorate, each, Decoration.DescriptorSet, 0) for each in (source, target)),
        encode(Op.Decorate, source, Decoration.Binding, 0),
        encode(Op.Decorate, target, Decoration.Binding, 1),
        encode(Op.TypeInt, uint, 32, 0),
        encode(Op.TypeFloat, real, 32),
        encode(Op.Constant, uint, zero, 0),
        encode(Op.Constant, uint, one, 1),
        encode(Op.TypeArray, shape_type, uint, one),
        encode(Op.ConstantComposite, shape_type, shape, one),
        encode(Op.TypeTensorARM, tensor, real, one, shape),
        encode(Op.TypePointer, pointer, StorageClass.UniformConstant, tensor),
        encode(Op.Variable, pointer, source, StorageClass.UniformConstant),
        encode(Op.Variable, pointer, target, StorageClass.UniformConstant),
        encode(Op.TypeGraphARM, graph_type, 1, tensor, tensor),
        encode(Op.GraphEntryPointARM, graph, *string_words("main"), source, target),
        encode(Op.GraphARM, graph_type, graph),
        encode(Op.GraphInputARM, tensor, value, zero),
        encode(Op.GraphSetOutputARM, value, zero),
        encode(Op.GraphEndARM),
    ]


def joined(instructions):
    return array("I", [word for each in instructions for word in each]).tobytes()


GRAPH = joined(graph_instructions())
# No driver here takes a graph, but these make a module of one without looking at it.
SUPPLY_GRAPH = """
from pathlib import Path
from gpusonde.client.device import Device
from gpusonde.client.instance import Instance
from gpusonde.client.compute import CommandBuffer, Pipeline
from gpusonde.doctor.shader_builder import build_shader
with Instance("graph") as instance, Device(instance, 0) as device:
    device.shader_module(Path("graph.spv").read_bytes())
    commands = CommandBuffer(device)
    commands.dispatch(Pipeline(device, build_shader("idle", lambda shader: None)), 1)
    commands.submit()
    device.wait()
"""


def run_graph(*options):
    Path("graph.spv").write_bytes(GRAPH)
    return cli("run", *options, "--", sys.executable, "-c", SUPPLY_GRAPH)


def test_the_graph_of_these_tests_is_valid():
    checked = execute("spirv-val", "--target-env", "vulkan1.3", "-", input=GRAPH)
    if "Invalid capability operand" in checked.stderr:
        pytest.skip("this spirv-val is older than SPV_ARM_graph")
    assert checked.status == 0, checked.stderr


def test_only_a_graph_that_is_cut_short_is_called_so():
    with pytest.raises(DataGraphError):
        Module(GRAPH)
    instructions = graph_instructions()
    for kept in range(1, len(instructions)):
        with pytest.raises(ModuleError, match="cut short"):
            Module(joined(instructions[:kept]))


def test_a_graph_beside_a_shader_is_refused():
    instructions = graph_instructions()
    void, signature, main, label, instructions[0][3] = range(20, 25)
    instructions[-5:-5] = [
        encode(Op.TypeVoid, void),
        encode(Op.TypeFunction, signature, void),
        encode(Op.Function, void, main, spec.NO_CONTROL, signature),
        encode(Op.Label, label),
        encode(Op.Return),
        encode(Op.FunctionEnd),
    ]
    instructions[8:8] = [
        encode(Op.EntryPoint, spec.ExecutionModel.GLCompute, main, *string_words("shader")),
        encode(Op.ExecutionMode, main, spec.ExecutionMode.LocalSize, 1, 1, 1),
    ]
    with pytest.raises(ModuleError, match="beside its shaders"):
        Module(joined(instructions))


@pytest.mark.parametrize("options", [[], ["--strip"]])
def test_instrument_copies_a_graph_and_says_why(options):
    Path("graph.spv").write_bytes(GRAPH)
    result = cli("instrument", "graph.spv", "-o", "out.spv", *options)
    assert result.is_refusal("ARM data graph with nothing to instrument", status=0)
    assert Path("out.spv").read_bytes() == GRAPH


def test_a_graph_leaves_a_trap_incomplete():
    result = run_graph("--fail-on", "nan")
    assert result.status == 125
    assert "ARM data graph" in result.stderr
    assert "cut short" not in result.stderr


def test_a_graph_is_listed_and_is_no_gap_in_other_checks():
    run_graph("--trap-nan", "-o", "trace")
    assert "ARM data graph with nothing to instrument" in cli("shaders", "trace").stdout
    assert cli("messages", "trace", "--fail-on", "assert,drop").status == 0
    assert cli("messages", "trace", "--fail-on", "nan").status == 125


def test_the_api_returns_a_graph_as_it_is():
    assert gpusonde.instrument(GRAPH) == GRAPH
