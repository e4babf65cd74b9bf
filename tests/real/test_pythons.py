"""Python's frames, on each CPython whose layout the probe knows. See `make real`."""

import pytest
from packages import from_conda_forge
from python_frames import assert_names_python_lines

pytestmark = pytest.mark.timeout(1800)


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"])
@pytest.mark.parametrize("minor", range(10, 16))
def test_python_lines(minor, library):
    prefix = from_conda_forge(f"python3.{minor}", f"python=3.{minor}")
    assert_names_python_lines(prefix / "bin" / "python", library)
