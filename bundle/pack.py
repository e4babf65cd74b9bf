"""Writes the archive. `make bundle` runs this with a conda prefix that has the Vulkan tools."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from email import message_from_bytes
from pathlib import Path

from bundle.layout import DRIVER_LIBRARIES, SOURCE

NAME = "gpusonde-bundle"
MOST_BYTES = 50 << 20

_PROGRAMS = (
    *("glslangValidator", "vulkaninfo"),
    *("spirv-as", "spirv-dis", "spirv-link", "spirv-opt", "spirv-val"),
)
_LIBRARIES = ("libvulkan.so.1", "libVkLayer_khronos_validation.so", *DRIVER_LIBRARIES)
_LAYER_MANIFEST = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"
_SOURCES = ("benchmarks", "bundle", "examples", "probes", "scripts", "tests", "pyproject.toml")
_TEST_PACKAGES = ("pytest", "pytest-timeout", "pytest-xdist", "vulkan-object", "wgpu")
# These two would not fit, so the other machine supplies them.
_ASSUMED = ("numpy", "pyarrow")
_OLDEST_GLIBC_MINOR = 28


def _run(*command: object, **options: object) -> str:
    arguments = [*map(str, command)]
    return subprocess.run(
        arguments, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _add_sources(folder: Path) -> None:
    listed = _run("git", "ls-files", "-z", "-co", "--exclude-standard", *_SOURCES, cwd=SOURCE)
    for name in listed.split("\0"):
        if (SOURCE / name).is_file():
            _copy(SOURCE / name, folder / "source" / name)
    (folder / "source/bundle/run").rename(folder / "run")
    _copy(SOURCE / "docs/bundle.md", folder / "README.md")
    _copy(SOURCE / "LICENSE", folder / "licences/gpusonde/LICENSE")
    (folder / "VERSION").write_text(_run("git", "describe", "--always", "--dirty", cwd=SOURCE))


def _metadata(wheel: Path):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (e for e in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", e))
        return message_from_bytes(archive.read(name))


def _add_wheels(wheels: Path) -> None:
    # With no compiler the wheel has no probes. Those are compiled where they run, for its glibc.
    build = [sys.executable, "-m", "build", "-q", "--wheel", "--no-isolation", "-o", wheels]
    _run(*build, SOURCE, env=os.environ | {"CC": "false"})
    (own,) = wheels.iterdir()
    requirements = _metadata(own).get_all("Requires-Dist")
    needed = [e for e in requirements if not e.startswith(_ASSUMED) and "extra ==" not in e]
    platforms = [f"manylinux_2_{minor}" for minor in range(_OLDEST_GLIBC_MINOR, 16, -1)]
    platforms += ["manylinux2014"]
    _run(
        *(sys.executable, "-m", "pip", "download", "-qq", "--disable-pip-version-check"),
        *("--only-binary=:all:", "--python-version=3.12", "--implementation=cp", "-d", wheels),
        *(f"--platform={each}_x86_64" for each in platforms),
        *needed,
        *_TEST_PACKAGES,
    )
    # Another package may have asked for one.
    for wheel in list(wheels.iterdir()):
        if wheel.name.partition("-")[0] in _ASSUMED:
            wheel.unlink()


def _add_wheel_licences(folder: Path) -> list[str]:
    rows = []
    for wheel in sorted((folder / "wheels").iterdir()):
        about = _metadata(wheel)
        classifiers = [e for e in about.get_all("Classifier", []) if e.startswith("License ::")]
        licence = about["License-Expression"] or about["License"] or "; ".join(classifiers)
        title = licence.partition("\n")[0] or "see its folder"
        rows.append(f"{about['Name']} {about['Version']}: {title}")
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if re.search(r"\.dist-info/.*(LICEN[CS]E|COPYING|NOTICE)", name):
                    archive.extract(name, folder / "licences" / about["Name"])
    return rows


def _with_libraries(files: list[Path], prefix: Path) -> set[Path]:
    """The files, and the libraries of `prefix` that they load."""
    listing = _run("ldd", *files, env=os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")})
    loaded = (Path(os.path.normpath(each)) for each in re.findall(r"=> (/.*) \(0x", listing))
    return {*files, *(each for each in loaded if each.is_relative_to(prefix))}


def _add_vulkan(vulkan: Path, prefix: Path) -> set[str]:
    """Returns the names of the files that it took from `prefix`."""
    wanted = [prefix / "bin" / name for name in _PROGRAMS]
    wanted += [prefix / "lib" / name for name in _LIBRARIES]
    binaries = {str(each.relative_to(prefix)) for each in _with_libraries(wanted, prefix)}
    headers = {str(each.relative_to(prefix)) for each in prefix.glob("include/v[uk]*/*.h")}
    for name in {*binaries, *headers, _LAYER_MANIFEST}:
        _copy(prefix / name, vulkan / name)
    # The others were patched after linking, which `strip` may not survive.
    _run("strip", "--strip-debug", vulkan / "lib/libstdc++.so.6", vulkan / "lib/libgcc_s.so.1")
    return binaries | headers


def _add_conda_licences(licences: Path, prefix: Path, taken: set[str]) -> list[str]:
    rows = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if taken.isdisjoint(package["files"]):
            continue
        name, licence = package["name"], package["license"]
        rows.append(f"{name} {package['version']}: {licence}, from conda-forge")
        if "GCC-exception" in licence:
            rows[-1] += "; its source is at https://gcc.gnu.org/releases.html"
            shutil.copytree(prefix / "share/licenses/gcc-libs", licences / name)
            _copy(Path("/usr/share/common-licenses/GPL-3"), licences / name / "COPYING3")
        else:
            texts = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(texts, licences / name)
    return rows


def _add_spirv_cross(folder: Path) -> str:
    """conda-forge has none. Debian's needs a newer glibc than the rest, so a run may do without."""
    _copy(Path("/usr/bin/spirv-cross"), folder / "vulkan/bin/spirv-cross")
    licences = folder / "licences/spirv-cross"
    _copy(Path("/usr/share/doc/spirv-cross/copyright"), licences / "copyright")
    _copy(Path("/usr/share/common-licenses/Apache-2.0"), licences / "Apache-2.0")
    version = _run("dpkg-query", "-W", "-f=${Version}", "spirv-cross")
    return f"spirv-cross {version}: Apache-2.0, from Debian"


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def pack(prefix: Path, archive: Path) -> None:
    archive.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, NAME)
        _add_sources(folder)
        _add_wheels(folder / "wheels")
        taken = _add_vulkan(folder / "vulkan", prefix)
        rows = _add_wheel_licences(folder) + _add_conda_licences(folder / "licences", prefix, taken)
        rows.append(_add_spirv_cross(folder))
        (folder / "licences/INDEX").write_text("\n".join(rows) + "\n")
        # Every system can unpack gzip, and much of the content is compressed already.
        draft = Path(temporary, archive.name)
        with tarfile.open(draft, "w:gz", compresslevel=6) as tar:
            tar.add(folder, NAME, filter=_without_owner)
        size = draft.stat().st_size
        if size >= MOST_BYTES:
            sys.exit(f"the bundle has {size / 2**20:.1f} MiB, and must be under {MOST_BYTES >> 20}")
        _copy(draft, archive)
    print(f"{archive}: {size / 2**20:.1f} MiB")


if __name__ == "__main__":
    pack(Path(sys.argv[1]).resolve(), Path("dist", f"{NAME}.tar.gz"))
