"""Tests gpusonde on this machine's GPU: `doctor --full`, a short benchmark and the driver tests.

The exit status is 0 if all passed, 1 if anything failed, and 125 if the run is incomplete.
"""

import argparse
import fcntl
import os
import platform
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from bundle import devices, environment, journal
from bundle.errors import Refusal
from bundle.layout import PYTHON, ROOT, SOURCE, VENV, VERSION, VULKAN, WORK
from bundle.parts import Part, State, run_part
from bundle.results import EXIT_STATUSES, Results, judge_tests, part_line

# The parts run in this order, one at a time, since the first two measure time.
# Each may take so many seconds, and so large a share of the time that is left.
_LIMITS = {"doctor": (130, 0.4), "benchmark": (60, 0.3), "tests": (float("inf"), 1)}
_INSTALL_LIMIT = (120, 0.9)
# For killing the last part and writing the results.
_CLOSING_SECONDS = 5
_SECONDS_FOR_A_TEST = 90
# No test starts in the last seconds of the tests' time, or in its last third if that is less.
_QUIET_SECONDS = 20
# Each worker has its own context on the GPU.
_MOST_JOBS = 16
_LOGS = ("device.txt", *(f"{name}.log" for name in ("install", *_LIMITS)))


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("run", description=__doc__)
    add = parser.add_argument
    add("--list", action="store_true", help="only list the devices")
    add("--device", help="its number in that list, or a part of its name, driver or UUID")
    add("-o", "--results", type=Path, default=ROOT / "results", help="the folder to write")
    add("--seconds", type=_positive, default=480, help="the time for everything (480)")
    jobs = min(len(os.sched_getaffinity(0)), _MOST_JOBS)
    add("--jobs", type=_positive, default=jobs, help=f"how many tests run at once ({jobs})")
    add("--only", action="append", choices=_LIMITS, help="run only this part; may be repeated")
    add("-k", metavar="EXPRESSION", help="run only the tests that match, as in pytest")
    return parser.parse_args()


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self._start = time.monotonic()
        self._options = options
        self._folder = options.results.absolute()
        self._variables: dict[str, str] = {}
        names = ["install", *(each for each in _LIMITS if each in (options.only or _LIMITS))]
        scope = [word for name in options.only or [] for word in ("--only", name)]
        scope += ["-k", options.k] if options.k else []
        libc = " ".join(platform.libc_ver())
        self.results = Results(
            VERSION.read_text().strip(),
            f"Linux {platform.release()}, {libc}, Python {platform.python_version()}",
            [Part(name) for name in names],
            shlex.join(scope),
        )

    def run(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for name in _LOGS:
            (self._folder / name).unlink(missing_ok=True)
        self._save()
        try:
            self._variables = environment.prepare()
            self._choose_device()
            self._run_parts()
            self.results.problem = ""
        except (Refusal, OSError, subprocess.SubprocessError) as error:
            self.results.problem = str(error)
        except KeyboardInterrupt:
            self.results.problem = "the run was interrupted"
        self._save()

    def _save(self) -> None:
        self.results.seconds = round(time.monotonic() - self._start, 1)
        self.results.write(self._folder)

    def _allowed(self, most: float, share: float) -> float:
        left = self._start + self._options.seconds - _CLOSING_SECONDS - time.monotonic()
        return max(0, min(most, left * share))

    def _choose_device(self) -> None:
        listing, path = devices.find(self._variables), self._folder / "device.txt"
        path.write_text(_listing_text(listing))
        try:
            chosen = devices.choose(
                listing.devices, self._options.device, devices.has_gpu_hardware()
            )
        except Refusal:
            print(_listing_text(listing))
            raise
        self._variables = devices.isolate(chosen, self._variables)
        self.results.device = chosen
        print(f"testing on {chosen}", flush=True)
        # Without the layer, every test of validity would pass.
        validating = self._variables | {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
        trial, log = Part("vulkaninfo"), WORK / "loader.log"
        command = [VULKAN / "bin/vulkaninfo", "--summary"]
        run_part(trial, command, validating | {"VK_LOADER_DEBUG": "layer"}, 15, log)
        if b'Insert instance layer "VK_LAYER_KHRONOS_validation"' not in log.read_bytes():
            raise Refusal(f"the validation layer does not load; see {log}")
        run_part(trial, command[:1], self._variables, 15, path)

    def _run_parts(self) -> None:
        install, *others = self.results.parts
        # It must find the packages that this Python finds, also those in the user's home.
        own_path = {"PYTHONPATH": ":".join(filter(None, sys.path))}
        command = [sys.executable, "-m", "bundle.install"]
        self._run(install, command, self._allowed(*_INSTALL_LIMIT), own_path)
        if install.state != State.PASSED:
            raise Refusal("gpusonde could not be installed; see install.log")
        for part in others:
            seconds = self._allowed(*_LIMITS[part.name])
            if part.name == "doctor":
                self._run(part, [VENV / "bin/gpusonde", "doctor", "--full"], seconds, {})
            elif part.name == "benchmark":
                paths = {"PYTHONPATH": f"{SOURCE}:{SOURCE / 'tests'}"}
                self._run(part, [PYTHON, "-m", "bundle.benchmark"], seconds, paths)
            else:
                self._run(part, self._pytest(seconds), seconds, {})

    def _run(self, part: Part, command: list, seconds: float, more: dict[str, str]) -> None:
        log = self._folder / f"{part.name}.log"
        print(f"{part.name}: at most {seconds:.0f} s, into {log}", flush=True)
        try:
            run_part(part, command, self._variables | more, seconds, log)
        finally:
            if part.name == "tests":
                self._read_tests(part, log)
            elif part.name == "doctor" and part.state != State.CUT_OFF:
                last = log.read_text(errors="replace").splitlines()[-1:]
                part.detail = "; ".join(filter(None, (part.detail, *map(str.strip, last))))
            self._save()
        print(part_line(part), flush=True)

    def _pytest(self, seconds: float) -> list:
        last_start = time.monotonic() + seconds - min(_QUIET_SECONDS, seconds / 3)
        return [
            *(PYTHON, "-m", "pytest", SOURCE / "tests/device", f"--rootdir={SOURCE}"),
            *("-p", "bundle.plugin", "-p", "no:cacheprovider", "--continue-on-collection-errors"),
            *(f"--journal={WORK / 'journal.jsonl'}", f"--last-start={last_start}"),
            # Small chunks keep the order.
            *(f"--numprocesses={self._options.jobs}", "--dist=load", "--maxschedchunk=1"),
            *(f"--timeout={_SECONDS_FOR_A_TEST}", "--tb=short", "--no-summary", "-v"),
            *(["-k", self._options.k] if self._options.k else []),
        ]

    def _read_tests(self, part: Part, log: Path) -> None:
        self.results.tests = journal.read(WORK / "journal.jsonl")
        judge_tests(part, self.results.tests)
        # pytest would show the failures only at its end, which it may not reach.
        with log.open("a") as file:
            for each in self.results.tests:
                if each.outcome == journal.FAILED:
                    print(f"\n==== {each.test}\n{each.detail}", file=file)


def _listing_text(listing: devices.Listing) -> str:
    lines = [
        f"{number}: {each}\n   UUID {each.uuid}, through {each.manifest}\n"
        for number, each in enumerate(listing.devices)
    ]
    return "".join([*lines, *(f"no device from {each}\n" for each in listing.complaints)])


def main() -> int:
    options = _options()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with (ROOT / ".lock").open("w") as lock:
        # Some file systems of clusters have no locks.
        with suppress(OSError):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(f"another run is using {ROOT}; unpack a second copy") from None
        if options.list:
            listing = devices.find(environment.prepare())
            print(_listing_text(listing), end="")
            return 0 if listing.devices else EXIT_STATUSES["incomplete"]
        run = Run(options)
        run.run()
    print(f"\n{run.results.summary()}\nThe results are in {options.results}.")
    return EXIT_STATUSES[run.results.status]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_STATUSES["incomplete"])
