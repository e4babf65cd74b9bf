"""The stored case of format 1, and what the reader makes of damage to it."""

import json
import os
import random
import resource
import sys
from pathlib import Path

import numpy as np
import pytest
from running import cli, execute
from written_cases import STORED_CASE, case_of, code_of, copy_of_stored_case, edited_manifest

import gpusonde
from gpusonde.cases.contents import Piece
from gpusonde.cases.manifest import Buffer
from gpusonde.cases.reading import read_case
from gpusonde.cases.writing import write_case
from gpusonde.errors import Error

ARRAY = "buffer-1.before.npy"
GIB = 1 << 30


def refusal(folder):
    with pytest.raises(Error) as caught:
        gpusonde.open_case(folder)
    assert len(str(caught.value)) < 400
    return str(caught.value)


def values(folder):
    case = gpusonde.open_case(folder)
    sides = case.inputs, case.outputs
    return case.kernel, [{name: each.tobytes() for name, each in e.items()} for e in sides]


def write_header(path, shape):
    with path.open("wb") as stream:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        return stream.tell()


def test_the_stored_case_opens_whole():
    case = gpusonde.open_case(STORED_CASE)
    inputs, outputs, each = case.inputs, case.outputs, np.arange(8)
    assert (case.kernel, case.launch, case.groups) == ("step", 1, (2, 1, 1))
    assert case.device.startswith("llvmpipe (LLVM 15.0.6")
    assert case.push_constants[8:] == (1000).to_bytes(4, "little")
    assert list(inputs) == [
        *("particles", "source", "target", "settings.shift", "settings.step"),
        *("table", "paint", "canvas", "totals"),
    ]
    assert list(outputs) == ["particles", "target", "canvas", "totals"]
    assert inputs["particles"]["position"][0].tolist() == [1, 2, 3]
    assert inputs["source"].tolist() == list(range(72))
    # It overlaps the end of the source.
    assert inputs["target"].tolist() == list(range(64, 80))
    assert (inputs["settings.shift"].tolist(), inputs["settings.step"].tolist()) == ([0.5], [3])
    assert inputs["table"].tolist() == each[:, None].tolist()
    assert inputs["paint"].tolist() == np.full((2, 2, 4), 51).tolist()
    assert (outputs["particles"]["position"] == inputs["particles"]["position"] + 0.5).all()
    assert (outputs["particles"]["id"] == 3 * each).all()
    assert (outputs["target"][:8] == 7 * each + 1000).all()
    assert outputs["canvas"].tolist() == (each + 51).reshape(2, 4, 1).tolist()
    assert (outputs["totals"] == each + 100).all()
    assert not any(array.flags.writeable for array in (*inputs.values(), *outputs.values()))


def test_the_stored_case_is_written_again_as_it_is():
    write_case(read_case(STORED_CASE), Path("again"))
    assert read_case(Path("again")).manifest == read_case(STORED_CASE).manifest
    assert values("again") == values(STORED_CASE)
    assert np.load(f"again/{ARRAY}").tolist() == list(range(80))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_that_an_editor_has_saved_gives_the_same(encoding):
    path = copy_of_stored_case() / "case.json"
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True)
    path.write_text(f"{text}\n\n", encoding, newline="\r\n")
    assert values("case") == values(path) == values(STORED_CASE)


def test_what_is_no_case_is_called_so():
    assert refusal("absent") == "absent is not a case: there is no such folder"
    assert refusal(".") == ". is not a case: it has no case.json"
    Path("case.json").write_text('{"court": 1}')
    assert refusal(".") == ". is not a case: its case.json is another program's"
    Path("file").touch()
    assert refusal("file") == "file is not a case: it is not a folder"
    with pytest.raises(Error, match="File name too long"):
        gpusonde.open_case("a" * 300)


def test_a_newer_version_asks_for_an_upgrade():
    with edited_manifest(copy_of_stored_case()) as manifest:
        manifest.update(version=2, novelty=1)
    assert "version 2 of the format, and this gpusonde reads up to 1; upgrade" in refusal("case")


@pytest.mark.parametrize(
    ("path", "value", "phrase"),
    [
        ("version", 0, "$.version"),
        ("launch", 10**30, "$.launch"),
        ("kernel", "a" * 5000, "$.kernel"),
        ("file", "../secret", "unknown field `file`"),
        ("push_constants", "00", "not whole words"),
        ("pushed_addresses/0/offset", 8, "outside the push constants"),
        ("pushed_addresses/0/offset", 2, "does not begin at a word"),
        ("pushed_addresses", [{"offset": 0}] * 2, "a pushed address twice"),
        ("required_subgroup_size", 3, "no power of two"),
        ("bindings/0/count", 1 << 40, "$.bindings[0].count"),
        ("bindings/0/count", 1 << 20, "more descriptors than the limit"),
        ("bindings/0/binding", 1, "a binding twice"),
        ("bindings/0/descriptors/0/range/buffer", 99, "a buffer that the case lacks"),
        ("bindings/0/descriptors/0/range/offset", 4, "past the end of its buffer"),
        ("bindings/0/descriptors/0/element", 1, "an element past its count"),
        ("bindings/3/writes", True, "is written, and its buffer is not"),
        ("bindings/4/descriptors/0/range/size", 3, "not a whole number of texels"),
        ("bindings/5/descriptors/0/sampler", 1, "a sampler that the case lacks"),
        ("bindings/5/descriptors/0/view/image", 2, "an image that the case lacks"),
        ("bindings/5/descriptors/0/view/levels", 1 << 20, "levels that its image lacks"),
        ("bindings/5/descriptors/0/view/type", "cube", "which its image cannot have"),
        ("buffers/0/size", 64 * GIB, "more data than the limit"),
        ("buffers/0/size", 256, "has 128 bytes of data, and should have 256"),
        ("buffers/4/address", (1 << 64) - 1, "an impossible address"),
        ("images/0/extent", [1 << 20, 1 << 20, 1], "more data than the limit"),
        ("images/0/format", "../../x", "the unknown format"),
        ("entry", "other", "no compute entry point called 'other'"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_manifest_that_contradicts_itself_is_damaged(path, value, phrase):
    *steps, last = (int(each) if each.isdigit() else each for each in path.split("/"))
    with edited_manifest(copy_of_stored_case()) as part:
        for step in steps:
            part = part[step]
        part[last] = value
    message = refusal("case")
    assert message.startswith("the case case is damaged: ")
    assert phrase in message


@pytest.mark.parametrize(
    "text", [b"", b"[]", b"\xff\xfe\0", b'{"format": "gpus', b'{"a":' + b"[" * 200_000], ids=len
)
def test_a_manifest_that_is_no_json_object_is_damaged(text):
    (copy_of_stored_case() / "case.json").write_bytes(text)
    assert refusal("case").startswith("the case case is damaged: case.json: ")


@pytest.mark.parametrize("name", ["case.json", "shader.spv", ARRAY])
@pytest.mark.parametrize(
    "make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(STORED_CASE / path.name)]
)
def test_only_plain_files_are_read(name, make):
    path = copy_of_stored_case() / name
    path.unlink()
    make(path)
    assert refusal("case") == f"the case case is damaged: {name} is not a plain file"


def test_names_in_the_manifest_are_not_paths():
    os.mkfifo("pipe")
    with edited_manifest(copy_of_stored_case()) as manifest:
        manifest["checksums"]["../pipe"] = 0
        manifest["kernel"] = manifest["buffers"][0]["name"] = "../pipe"
    write_case(read_case(Path("case")), Path("again"))
    assert sorted(each.name for each in Path().iterdir()) == ["again", "case", "pipe"]
    assert values("again")[1] == values(STORED_CASE)[1]


class _Planted:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (Path.unlink, f"cannot read {ARRAY} of the case case: No such file"),
        (lambda path: os.truncate(path, 0), "is not a NumPy array"),
        (lambda path: os.truncate(path, 60), "is not a NumPy array"),
        (lambda path: os.truncate(path, 200), "has 72 bytes of data, and should have 320"),
        (lambda path: np.save(path, np.array([_Planted()] * 40)), "not an array of plain numbers"),
        (lambda path: np.save(path, np.arange(80, dtype=">u4")), "not an array of plain numbers"),
        (lambda path: write_header(path, (10**4000,) * 2), "has an impossible shape"),
        (lambda path: np.save(path, np.ones(80, "u4")), "take its line out of the checksums"),
    ],
)
def test_a_damaged_array_is_named(damage, phrase):
    damage(copy_of_stored_case() / ARRAY)
    assert ARRAY in refusal("case")
    assert phrase in refusal("case")
    assert not Path("unpickled").exists()


def test_an_array_may_be_changed_as_the_message_says():
    with edited_manifest(copy_of_stored_case()) as manifest:
        del manifest["checksums"][ARRAY]
    np.save(f"case/{ARRAY}", np.ones(80, "u4"))
    assert gpusonde.open_case("case").inputs["source"].sum() == 72


def test_a_flipped_bit_never_changes_a_value_unnoticed():
    chance, expected = random.Random(1), values(STORED_CASE)
    folder, refused = copy_of_stored_case(), 0
    for path in sorted([*folder.glob("*.npy"), folder / "shader.spv"]) * 10:
        sound = path.read_bytes()
        data = bytearray(sound)
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        try:
            assert values(folder) == expected
        except Error as error:
            refused += path.name in str(error)
        path.write_bytes(sound)
    assert refused > 100


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB))


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("case.json", "limit of 16 MiB"),
        ("shader.spv", "than the limit"),
        (ARRAY, "should have 320"),
    ],
)
def test_a_huge_file_gets_one_line_under_a_memory_cap(name, phrase):
    os.truncate(copy_of_stored_case() / name, 50 * GIB)
    assert cli("replay", "case", preexec_fn=_cap_memory).is_refusal(name, phrase)


def test_a_huge_array_that_the_manifest_asks_for_gets_one_line_too():
    with edited_manifest(copy_of_stored_case()) as manifest:
        manifest["buffers"][2]["size"] = 50 * GIB
    path = Path("case/buffer-2.before.npy")
    os.truncate(path, write_header(path, (50 * GIB,)) + 50 * GIB)
    assert cli("replay", "case", preexec_fn=_cap_memory).is_refusal("Cannot allocate memory")


def test_a_case_may_have_more_arrays_than_a_process_has_descriptors():
    code = code_of("layout(binding = 0) buffer B { uint data[]; };", "data[i] = i;")
    buffers = Buffer(4, is_written=True), *[Buffer(4)] * 100
    contents = case_of(code, np.ones(1, "u4"), buffers=buffers)
    contents.before |= {Piece(False, at): np.zeros(4, "u1") for at in range(len(buffers))}
    write_case(contents, Path("case"))
    script = "import gpusonde; print(gpusonde.open_case('case').outputs['data'])"
    result = execute("sh", "-c", 'ulimit -n 64; exec "$@"', "sh", sys.executable, "-c", script)
    assert result.lines == ["[1]"], result.stderr


def test_names_with_control_characters_stay_text():
    with edited_manifest(copy_of_stored_case()) as manifest:
        manifest["kernel"] = manifest["bindings"][0]["name"] = "a\x1b[2J\nb"
    case = gpusonde.open_case("case")
    assert r"a\x1b[2J\x0ab" in repr(case)
    with pytest.raises(Error) as caught:
        case.run({"absent": 1})
    assert r"a\x1b[2J\x0ab" in str(caught.value)
    with edited_manifest(Path("case")) as manifest:
        manifest["a\x1b[2J\nb"] = 1
    assert cli("replay", "case").is_refusal(r"unknown field `a\x1b[2J\x0ab`")
