"""Each exported table is the same in every format and in Python."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from building import TESTS, compute
from running import cli, command, execute

import gpusonde

PRINTS = 'debugPrintfEXT("i=%u", i);'


def program_with(body, **settings):
    return command("compute", shader=compute(body, size=4), **settings)


EXPORTS = ["messages", "messages --summary", "memory", "log", "log --summary"]


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """A folder with traces of one program: `plain`, and `rank0` and `rank1` as from an MPI job."""
    folder = tmp_path_factory.mktemp("exported")
    environments = {"plain": {}, "rank0": {"PMI_RANK": "0"}, "rank1": {"PMI_RANK": "1"}}
    for name, env in environments.items():
        result = cli("run", "--log=all", "-o", folder / name, "--", *program_with(PRINTS), env=env)
        assert result.status == 0, result.stderr
    return folder


def exported(export, *folders):
    assert cli(*export.split(), *folders, "--force", "-o", "table.parquet").status == 0
    return pq.read_table("table.parquet")


@pytest.mark.parametrize("export", EXPORTS)
def test_every_format_has_the_same_columns(traces, export):
    names = exported(export, traces / "plain").column_names
    header = cli(*export.split(), traces / "plain", "--format", "csv").lines[0]
    first_row = cli(*export.split(), traces / "plain", "--format", "jsonl").lines[0]
    assert header.replace('"', "").split(",") == list(json.loads(first_row)) == names


@pytest.mark.parametrize("export", EXPORTS)
def test_the_rank_column_comes_first(traces, export):
    table = exported(export, traces / "rank0", traces / "rank1")
    assert table.column_names == ["rank", *exported(export, traces / "plain").column_names]
    assert {0, 1} <= set(table["rank"].to_pylist())


@pytest.mark.parametrize(
    ("export", "name"), [("messages", "messages"), ("memory", "allocations"), ("log", "log")]
)
def test_a_trace_has_the_exported_table(traces, export, name):
    table = getattr(gpusonde.open(traces / "plain"), name)
    assert table.to_pylist() == exported(export, traces / "plain").to_pylist() != []


def test_an_allocation_has_the_programs_own_frame_and_no_bound_bytes():
    shutil.copytree(TESTS / "traces" / "version-1" / "trace", "trace")
    journal, manifest = Path("trace/journal.jsonl"), Path("trace/manifest.json")
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"finished": False, "files": {}})
    )
    journal.write_text(journal.read_text().replace('"create_buffer"', '"vmaCreateBuffer"'))
    (row,) = exported("memory", "trace").to_pylist()
    assert row["function"] == "main"
    assert "bound" not in row


def test_the_rows_of_the_memory_table():
    lines = cli("memory", TESTS / "traces" / "version-1" / "trace").lines
    assert [line for line in lines if "B peak /" in line][:2] == [
        "  HOST_LOCAL:            0B peak /            0B allocated /"
        "            0B freed /            0B live",
        "DEVICE_LOCAL:         2048B peak /         2048B allocated /"
        "         2048B freed /            0B live",
    ]
    live = cli("run", "--", *program_with(PRINTS))
    assert [name for name, *_ in live.rows] == ["HOST_LOCAL", "DEVICE_LOCAL"]


def test_the_members_of_a_trace(traces):
    trace = gpusonde.open(traces / "plain")
    assert isinstance(trace, gpusonde.Trace)
    assert (trace.path, trace.status) == (traces / "plain", 0)
    assert trace.finished is True
    (printed,) = trace.arguments("test.comp:1")
    assert sorted(printed) == [0, 1, 2, 3]
    assert trace.image("test.comp:1").tolist() == [[0, 1, 2, 3]]
    notices = gpusonde.run(["true"]).notices
    assert isinstance(notices, list)
    assert {type(each) for each in notices} == {str}


def test_the_members_of_a_decoded_buffer(traces):
    code = compute(PRINTS, size=4).read_bytes()
    Path("printing.spv").write_bytes(gpusonde.instrument(code))
    execute(*command("compute", shader="printing.spv", records="dump", records_size=4096))
    decoded = gpusonde.decode(Path("dump").read_bytes(), code)
    assert isinstance(decoded, gpusonde.Decoded)
    assert decoded.messages.schema == gpusonde.open(traces / "plain").messages.schema
    assert decoded.image("test.comp:1").tolist() == [[0, 1, 2, 3]]
    assert (decoded.notices, decoded.missing_words) == ([], 0)
