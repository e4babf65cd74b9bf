"""Reading suppression files, and adding to them."""

from pathlib import Path

import pytest
from building import TESTS
from running import cli

from gpusonde.errors import Error
from gpusonde.events.suppressions import CodePlace, Suppression
from gpusonde.report.suppression_file import with_entries
from gpusonde.request.suppressions import MAX_BYTES, load_suppressions, parse_suppressions

VERSION_1 = TESTS / "traces" / "suppressions-1" / "known.toml"
TRACE = TESTS / "traces" / "version-1-all-tables" / "trace"
SOUND = '[[suppress]]\ncheck = "nan"\nkernel = "a"\nreason = "why"\n'
# It begins on line 5, after a sound entry with the same keys.
SECOND = f'{SOUND}[[suppress]]\nreason = "why"\n'
NAN = f'{SECOND}check = "nan"\n'


def test_a_file_of_version_1_keeps_its_meaning():
    assert parse_suppressions(VERSION_1.read_text(), "f") == [
        Suppression(
            "f:4",
            "The first invocation's root is never used.",
            ("nan",),
            kernel=("root",),
            file=("root.comp",),
            line=(7, 7),
            code=("float root = sqrt(*);",),
            consequences=(r"values[i] = root + 0 \* values[i + 4];",),
        ),
        Suppression(
            "f:13",
            "The edge is clamped later.",
            ("bounds", "un*"),
            kernel=("blur*", "shader-5e1f09ab"),
            file=("shaders/*.comp", "*.glsl"),
            line=(10, 20),
            consequences=(),
        ),
        Suppression(
            "f:22",
            "Cooperative matrices have their own test.",
            ("*",),
            file=("matmul.comp",),
            gap=("cannot be tested",),
        ),
        Suppression(
            "f:28",
            "Its shader has no source.",
            ("inf",),
            code=("Exp(set0_binding0[...])",),
            shader=("5e1f09ab",),
            sites=2,
        ),
    ]


MISTAKES = {
    "no TOML": (f"{SOUND}file = a.comp\n", 5, "not TOML"),
    "unended text": (f'{SOUND}file = """a\n\n', 5, "not TOML"),
    "key twice": (f'{SOUND}kernel = "b"\n', 5, "not TOML"),
    "deep lists": (f"{SOUND}file = {'[' * 5000}", 5, "not TOML"),
    "long number": (f"{SOUND}line = {'9' * 5000}\n\n", 5, "too many digits"),
    "later version": ("\nversion = 2", 2, "upgrade"),
    "version as text": ('\nversion = "1"', 2, "whole number"),
    "version in an entry": (f"{SOUND}version = 1", 5, "above the first"),
    "table's name": (f"{SOUND}[[supress]]", 5, "nearest is 'suppress'"),
    "single brackets": ("\n[suppress]", 2, "double brackets"),
    "no header": ('\ncheck = "nan"', 2, "put [[suppress]] above"),
    "key": (f'{NAN}# a, kernal = 1\nkernal = "a"', 9, "nearest is 'kernel'"),
    "key's case": (f'{NAN}FILE = "a"', 8, "nearest is 'file'"),
    "table in an entry": (f"{NAN}[suppress.lines]", 8, "nearest is 'line'"),
    "check": (f'{SECOND}check = "bonds"', 7, "nearest is 'bounds'"),
    "wide letters": (f'{SECOND}check = "\uff52\uff41\uff43\uff45"', 7, "nearest is 'races'"),
    "check in a list": (f'{SECOND}check = [\n"nan",\n"rcaes"]', 9, "nearest is 'races'"),
    "glob of no check": (f'{SECOND}check = "barier*"', 7, "nearest is 'barrier'"),
    "all": (f'{SECOND}check = "all"', 7, 'check = "*"'),
    "commas": (f'{SECOND}check = "nan,inf"', 7, "as a list"),
    "leak": (f'{SECOND}check = "leak"', 7, "out of --fail-on"),
    "file with a line": (f'{NAN}file = "a.comp:9"', 8, "line = 14"),
    "negated kernel": (f'{NAN}kernel = "!b*"', 8, "list the kernels"),
    "sites alone": (f'{NAN}code = "a"\nsites = 1', 9, "goes with shader"),
    "no check": (f'{SECOND}kernel = "a"', 5, "no check"),
    "no reason": (f'{SOUND}[[suppress]]\ncheck = "nan"', 5, "needs a reason"),
    "blank reason": (SOUND.replace("why", " "), 4, "needs a reason"),
    "matches all": (f'{SECOND}check = [\n"nan"\n]', 5, "no kernel, file"),
    "gap with code": (f'{NAN}gap = "a"\ncode = "b"', 9, "a gap has no code"),
    "number for text": (f"{NAN}kernel = 1", 8, "text in quotes"),
    "empty list": (f"{NAN}kernel = []", 8, "text in quotes"),
    **{
        f"line {value[:8]}": (f"{NAN}line = {value}", 8, '"10..20"')
        for value in ("0", "-1", "true", "1.5", "[1, 2]", '"10-20"', '"9..1"', "0x" + "f" * 5000)
    },
    "inline": (
        'suppress = [\n{check = "nan", line = 1, reason = "a"},\n{check = "nan", line = 0, '
        'reason = "a"}]',
        3,
        "line takes",
    ),
    "on one line": (
        '\nsuppress = [{check = "nan", line = 1, reason = "a"}, {check = "ifn"}]',
        2,
        "in entry 2, 'ifn'",
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_line_and_its_remedy(name, ending):
    text, line, remedy = MISTAKES[name]
    with pytest.raises(Error) as caught:
        parse_suppressions(text.replace("\n", ending), "f")
    assert str(caught.value).startswith(f"f:{line}: ") and remedy in str(caught.value)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"\n# caf\xe9", "f:2: this is not UTF-8"),
        (SOUND.encode("utf-16"), "f:1: this is not UTF-8"),
        (b" " * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=["latin-1", "utf-16", "large"],
)
def test_a_file_that_cannot_be_text_is_refused(data, said):
    Path("f").write_bytes(data)
    with pytest.raises(Error, match=said):
        load_suppressions(["f"])


def test_a_name_may_begin_with_a_tilde():
    with pytest.raises(Error, match="cannot read ~known"):
        load_suppressions(["~known.toml"])
    Path("~known.toml").write_text(SOUND)
    assert len(load_suppressions(["~known.toml"])) == 1


@pytest.mark.parametrize("glob", ["./src/a.comp", r"src\a.comp", r".\src\a.comp", "*/a.comp"])
def test_a_file_may_be_named_as_a_shell_or_windows_would(glob):
    (entry,) = parse_suppressions(f"{SOUND}file = '{glob}'", "f")
    assert entry.fits_places([CodePlace("/home/me/src/a.comp", 1, "")])
    assert not entry.fits_places([CodePlace("/home/me/src/b.comp", 1, "")])


@pytest.mark.parametrize("text", ["", "# only this", SOUND.strip(), SOUND.replace("\n", "\r\n")])
def test_entries_are_added_after_the_untouched_text(text):
    code = "a[\"\\\"] = \x1b''' é"
    added = with_entries(text, [{"check": "inf", "code": code, "reason": "new"}])
    *earlier, last = parse_suppressions(added, "f")
    assert added.startswith(text) and earlier == parse_suppressions(text, "f")
    assert last.code == (code,)
    assert added.count("\r\n") == (added.count("\n") if "\r" in text else 0)


def test_writing_keeps_each_byte_and_adds_nothing_twice():
    own, file = f"\ufeff# café\n{SOUND}".replace("\n", "\r\n").encode(), Path("f.toml")
    file.write_bytes(own)
    assert "added 1 entry" in cli("findings", TRACE, "--write-suppressions", file).stderr
    written = file.read_bytes()
    again = cli("findings", TRACE, "--write-suppressions", file, "--suppress", file)
    assert "added 0 entries" in again.stderr and "clean: no finding; 1 finding sup" in again.stdout
    assert written.startswith(own) and file.read_bytes() == written


@pytest.mark.parametrize(
    ("file", "cause"), [("f.toml", "write its entries as [[suppress]]"), ("no/f", "No such file")]
)
def test_a_file_that_cannot_be_added_to_is_refused_before_the_run(file, cause):
    Path("f.toml").write_text("suppress = []\n")
    result = cli("check", "--write-suppressions", file, "--", "touch", "ran")
    assert result.is_refusal(cause) and not Path("ran").exists()
