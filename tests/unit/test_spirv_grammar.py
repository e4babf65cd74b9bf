"""The generated SPIR-V tables, and what becomes of instructions that they lack."""

import os
from array import array
from pathlib import Path

import pytest
from building import compute

from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import GLSL_SET, OPCODES, Glsl, Op, extended_name, opcode_name
from scripts import spirv_grammar

UNKNOWN = 65000


def test_the_tables_are_what_the_pinned_grammar_gives():
    if "SPIRV_GRAMMAR" not in os.environ:
        pytest.skip("scripts/with-newer-vulkan supplies the grammar")
    generated = spirv_grammar.generate(Path(os.environ["SPIRV_GRAMMAR"]))
    committed = {path.name: path.read_text() for path in spirv_grammar.TARGET.glob("[a-z]*.py")}
    assert committed == generated


def test_names():
    assert opcode_name(Op.CooperativeMatrixMulAddKHR) == "OpCooperativeMatrixMulAddKHR"
    assert opcode_name(UNKNOWN) == "opcode 65000"
    assert extended_name(GLSL_SET, Glsl.Sqrt) == "GLSL.std.450 Sqrt"
    assert extended_name("Other", Glsl.Sqrt) == "Other 31"


def test_unknown_types_and_values_are_carried_through_and_found():
    assert UNKNOWN not in OPCODES
    editor = Editor(Module(compute("data[0] = 1;").read_bytes()))
    new_type = editor.distinct_type(UNKNOWN, editor.uint)
    constant, result = editor.constant(Op.ConstantNull, new_type), editor.new_id()
    words = encode(UNKNOWN + 1, new_type, result, constant)
    editor.insert_before(editor.module.all(Op.Return)[0], words)
    module = Module(editor.to_bytes())
    assert module.types[new_type].opcode == UNKNOWN
    assert module.type_of(constant) == module.type_of(result) == new_type
    assert array("I", words).tobytes() in Editor(module).to_bytes()
