"""What the fuzzers in stress/ have found, and their seeds, so that the targets keep working."""

import io
import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from building import compute
from elftools.elf.elffile import ELFFile
from running import cli, run_compute

import gpusonde
from gpusonde.events.site_kinds import FIRMWARE
from gpusonde.events.sites import Site
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.source.decompiling import decompile
from stress import hostile_traces, targets
from stress.seeds import seeds


@pytest.mark.parametrize("name", targets.ALL)
def test_each_target_takes_its_seeds(name):
    assert [targets.ALL[name](each) for each in seeds(name)]


def test_a_float_under_an_integer_specifier_with_a_width():
    shader = compute('debugPrintfEXT("[%12d]", i + 0.125);', size=2)
    assert run_compute(shader, "--no-prefix", "--sort").lines == [
        "[       0.125]",
        "[       1.125]",
    ]


def test_an_elf_file_whose_symbol_table_has_lost_its_type():
    data = bytearray((targets.FIRMWARE / "app.elf").read_bytes())
    elf = ELFFile(io.BytesIO(data))
    header = elf["e_shoff"] + elf.get_section_index(".symtab") * elf["e_shentsize"]
    data[header + 4] = 0
    Path("app.elf").write_bytes(data.replace(b"gpusonde_sites", b"gpusonde_xxxxx"))
    assert cli("import", os.devnull, "--elf", "app.elf").is_refusal("not built with gpusonde.c")


def test_a_star_in_a_stored_firmware_format():
    site = Site(FIRMWARE, "", 0, "%*d", (ValueType(Scalar.INT32),))
    assert site.template.pieces[0].specifier.width == 0


@pytest.mark.parametrize(
    "line",
    [
        {"symbol": {"address": ["a", 1], "places": [["main", "a.c"]]}},
        {"symbol": {"address": ["a", 1], "places": [["main", "a.c", -1]]}},
        {"stack": {"number": 1, "addresses": [[1, "a"]]}},
        {"notice": {"weight": "loss", "text": 7, "finding": ""}},
    ],
)
def test_a_damaged_journal_of_an_unfinished_trace_is_named_as_such(line):
    shutil.copytree(targets.TRACE, "trace")
    manifest = Path("trace/manifest.json")
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"finished": False, "files": {}})
    )
    with Path("trace/journal.jsonl").open("a") as journal:
        print(json.dumps(line), file=journal)
    assert cli("memory", "trace").is_refusal("damaged trace")


def spoiled(old, new):
    journal = (targets.FULL_TRACE / "journal.jsonl").read_bytes()
    assert old in journal
    hostile_traces.lay_out(("", "journal.jsonl", journal.replace(old, new)))


def test_a_name_that_is_not_unicode_is_still_shown():
    spoiled(b'"name": "root"', b'"name": "r\\udce9t \\ud83d\\ude00"')
    assert cli("kernels", "t").lines[1].endswith("r?t 😀")


def test_a_hostile_trace_gets_one_line():
    spoiled(b'{"stack": {"number": 1,', b'{"stack": {"number": -1,')
    assert cli("export", "t", "-o", "out").is_refusal("damaged trace")
    Path("t/journal.jsonl").write_text("[" * 100_000 + "\n")
    assert cli("log", "t").is_refusal("damaged trace")
    os.truncate("t/journal.jsonl", 2 << 30)
    assert cli("log", "t").is_refusal("over the limit of 1 GiB")
    Path("t/journal.jsonl").unlink()
    os.mkfifo("t/journal.jsonl")
    assert cli("log", "t").is_refusal("journal.jsonl is not a plain file")
    (module,) = Path("sound/shaders").iterdir()
    module.unlink()
    module.symlink_to("/dev/zero")
    assert cli("shaders", "sound", "--decompile").is_refusal("is not a plain file")


def test_no_name_in_a_trace_adds_to_a_suggested_command():
    for name in ("good", "bad"):
        run_compute(compute(f"data[0] = {len(name)};"), "--digest", "-o", name)
    journal, manifest = Path("bad/journal.jsonl"), Path("bad/manifest.json")
    lines = list(map(json.loads, journal.read_text().splitlines()))
    next(e for e in lines if "plan" in e)["plan"]["environment"] = ["touch made;A=1", "B=$(x)"]
    journal.write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    fields = json.loads(manifest.read_text())
    del fields["files"]["journal.jsonl"]
    manifest.write_text(json.dumps(fields))
    shown = cli("diff", "good", "bad").stdout
    assert "B='$(x)' gpusonde run" in shown and "touch" not in shown


def test_a_module_that_would_make_the_decompiler_take_gigabytes_is_refused():
    words = Module(targets.varied_shader()).words
    member_name = words.tolist().index(5 << 16 | Op.MemberName)
    damaged = bytearray(targets.varied_shader())
    struct.pack_into("<I", damaged, 4 * (member_name + 2), 24_000_000)
    with pytest.raises(gpusonde.Error, match="spirv-cross failed"):
        decompile(Module(bytes(damaged)))
