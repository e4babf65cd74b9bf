"""pytest shows the findings of `gpusonde check`, and takes its suppression files."""

from pathlib import Path

import pytest
from building import compute
from pytest_runs import reports, run_pytest
from running import command

# The second line's NaN has no values, unless the first line is suppressed for the whole suite.
BUGS = """data[1 + 8 * i] = floatBitsToUint(sqrt(float(data[0]) - 4));
data[2 + 8 * i] = floatBitsToUint(log(float(data[0]) - 2));
data[3 + 8 * i] = floatBitsToUint(float(data[0]) / float(dispatch));
data[4 + 8 * i] = 7u / data[0];
flag = 1;"""
SUITE = """
def entries(findings):
    return [(each.line, each.check) for each in findings]

@pytest.mark.gpusonde(fail_on="all")
def test_all():
    subprocess.run({bugs})

@pytest.mark.gpusonde(fail_on="arithmetic")
def test_one_check():
    subprocess.run({bugs})

@pytest.mark.gpusonde(fail_on="all", suppress="nans.toml")
class TestKnown:
    @pytest.mark.gpusonde(suppress=["suite.toml", "./division.toml"])
    def test_known(self, gpusonde, monkeypatch):
        monkeypatch.chdir("/")
        subprocess.run({bugs})
        assert gpusonde.findings == []
        assert [each.reason.split()[0] for each in gpusonde.suppressed] == [
            "root", "division", "nans", "nans"]

def test_open_capture(gpusonde):
    assert gpusonde.findings == []
    for runs in (1, 2):
        subprocess.run({bugs})
        assert entries(gpusonde.findings) == [(2, "nan"), (3, "nan"), (4, "arithmetic")]
        assert [each.count for each in gpusonde.findings] == [8 * runs] * 3
        assert gpusonde.findings[0].message == "log(-2) = nan"
        assert entries(gpusonde.suppressed) == [(1, "nan")]
        assert [each.check for each in gpusonde.notes] == ["races"]

@pytest.mark.gpusonde(suppress="wrong.toml")
def test_mistake():
    pass
"""


def entry(check, line, reason):
    return f'[[suppress]]\ncheck = "{check}"\nline = "{line}"\nreason = "{reason}"\n'


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_findings_and_suppressions(options):
    Path("pytest.ini").write_text("[pytest]\ngpusonde_options = suppress = suite.toml")
    Path("suite.toml").write_text(entry("nan", 1, "root") + entry("inf", 9, "stale"))
    Path("nans.toml").write_text(entry("nan", "2..3", "nans"))
    Path("division.toml").write_text(entry("arithmetic", 4, "division"))
    Path("wrong.toml").write_text(entry("nna", 1, "wrong"))
    shader = compute(BUGS, size=8, declarations="shared uint flag;")
    result = run_pytest(SUITE.format(bugs=command("compute", shader=shader)), *options)
    assert "3 failed, 2 passed in" in result.lines[-1], result.stdout
    failed = reports(result)
    shown, _, captured = failed["test_all"].partition("Captured gpusonde")
    assert shown.count(": error: ") == 3
    assert "test.comp:2: error: log(-2) = nan [nan]\n    2 | data[2 + 8 * i] =" in shown
    assert "error:" not in captured
    shown, _, captured = failed["test_one_check"].partition("Captured gpusonde")
    # The logarithm fails this check too.
    assert (shown.count("[arithmetic]"), shown.count("[nan]")) == (1, 1)
    assert (captured.count("[arithmetic]"), captured.count("[nan]")) == (0, 1)
    assert "wrong.toml:2: 'nna' is not a check" in failed["test_mistake"]
    assert "gpusonde: 7 findings suppressed in 4 tests" in result.lines
    [unmatched] = (each for each in result.lines if "matched nothing" in each)
    assert unmatched.endswith("suite.toml:5: this suppression matched nothing (stale)")


def test_a_mistake_in_the_suites_file_is_one_error_and_a_stale_entry_is_none():
    suite = """
    @pytest.mark.parametrize("turn", range(2))
    def test_it(gpusonde, turn): pass
    """
    Path("known.toml").write_text(entry("nna", 1, "wrong"))
    result = run_pytest(suite, "-n", "2", "-o", "gpusonde_options=suppress=known.toml")
    assert result.status == pytest.ExitCode.USAGE_ERROR
    assert (result.stdout + result.stderr).count("known.toml:2: 'nna' is not a check") == 1
    Path("known.toml").write_text(entry("nan", 1, "stale"))
    result = run_pytest(suite, "-o", "gpusonde_options=suppress=known.toml\ntrap_nan=true")
    assert (result.status, result.stdout.count("matched nothing (stale)")) == (0, 1)
