"""SARIF's URIs and messages."""

from pathlib import Path

import pytest

from gpusonde.report.sarif.locations import uri_of
from gpusonde.report.sarif.messages import escaped, link


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        ("", "no-source"),
        ("./src//a.comp", "src/a.comp"),
        ("../../src/x/../a.comp", "src/a.comp"),
        ("src\\a.comp", "src/a.comp"),
        ("a b/é#1?%41.comp", "a%20b/%C3%A9%231%3F%2541.comp"),
        ("res:a.comp", "res%3Aa.comp"),
        ("{here}/a b/c.comp", "a%20b/c.comp"),
        ("/no where/c.comp", "file:///no%20where/c.comp"),
        ("C:\\my src\\c.comp", "file:///C:/my%20src/c.comp"),
    ],
)
def test_a_file_becomes_a_uri(file, uri):
    assert uri_of(file.format(here=Path.cwd())) == uri


def test_the_working_folder_is_known_through_a_link_but_not_by_a_prefix(tmp_path, monkeypatch):
    Path("real").mkdir()
    Path("link").symlink_to("real")
    monkeypatch.chdir("real")
    assert uri_of(f"{tmp_path}/link/a.comp") == "a.comp"
    assert uri_of(f"{tmp_path}/really/a.comp").startswith("file:///")


def test_text_makes_no_link_and_no_placeholder():
    assert escaped(r"f[42](0) {0} \[") == r"f\[42\](0) {{0}} \\\["
    assert link("a[1].comp:3", 2) == r"[a\[1\].comp:3](2)"
