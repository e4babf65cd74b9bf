"""`python -m stress.soak [MILLIONS]` sends numbered messages through small rings, and checks each.

Two processes have two threads each. A thread numbers its messages from 0, and each message has a
hash of its number, which a torn one would not match. Threads of a process share a device.
"""

import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from building import compute
from running import GPUSONDE, command

from gpusonde.trace.reader import TraceReader

PROCESSES = THREADS = 2
GROUPS, SIZE = 384, 64
FACTORS = (2654435761, 40503, 69069)
# Three sites, so that chunks grow. One message in four is too long for one slot.
# The buffer's address tells the threads apart.
BODY = f"""uint n = submit * {GROUPS * SIZE} + i, who = address.x ^ address.y;
uvec3 hash = (n ^ who) * uvec3{tuple(f"{each}u" for each in FACTORS)};
if (n % 4 == 1) debugPrintfEXT("again %u %u %u", n, who, hash.x);
else if (n % 4 != 0) debugPrintfEXT("%u %u %u", n, who, hash.x);
else debugPrintfEXT("%u %u %v3u", n, who, hash);
data[i] = floatBitsToUint(sqrt(float(data[{GROUPS * SIZE}]) + (n == LAST ? -1 : 1)));""".replace(
    "'", ""
)
INSPECTING = ("--trap-nan", "--check", "bounds", "--digest", "--timing")
_GROWTH_BYTES = 8 << 20


def numbered(submits: int) -> list[str]:
    """The last invocation of each thread makes a NaN."""
    shader = compute(BODY.replace("LAST", str(submits * GROUPS * SIZE - 1)), size=SIZE)
    settings = {"x": GROUPS, "submits": submits, "threads": THREADS, "address": 1}
    one = shlex.join(command("compute", shader=shader, **settings))
    return ["sh", "-c", f"{one} & {one} && wait $!"]


def check_messages(trace: TraceReader, each_sends: int) -> int:
    """Returns how many there are, if none is torn or duplicated."""
    seen = defaultdict(lambda: np.zeros(each_sends, bool))
    total = reports = 0
    for batch in trace.messages(large=True):
        for site, rows in batch.by_site():
            if batch.sites[site].kind.finding:
                reports += len(batch.site[rows])
                continue
            total += len(batch.site[rows])
            number, who, hashes = batch.arguments(batch.sites[site], rows)
            expected = (number ^ who) * np.uint32(FACTORS[: hashes.shape[1]])
            assert (hashes == expected).all(), "a message is torn"
            assert (batch.x[rows] == number[:, 0] % (GROUPS * SIZE)).all(), "a message is torn"
            threads = batch.process[rows].astype(np.uint64) << 32 | who[:, 0]
            for thread in np.unique(threads).tolist():
                seen[thread][number[threads == thread]] = True
    assert sum(int(each.sum()) for each in seen.values()) == total, "a message is duplicated"
    assert len(seen) <= PROCESSES * THREADS
    return total + reports


def _usage(process: int) -> tuple[int, int]:
    """Private bytes and descriptors."""
    private = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(private[1]) << 10, len(list(Path(f"/proc/{process}/fd").iterdir()))


def _sample(collector: subprocess.Popen) -> dict[str, list[tuple[int, int]]]:
    samples = defaultdict(list)
    while collector.poll() is None:
        found = subprocess.run(
            ["pgrep", "-s", str(collector.pid), "-x", "compute"], capture_output=True
        )
        try:
            if len(programs := found.stdout.split()) == PROCESSES:
                now = _usage(collector.pid), _usage(int(programs[0]))
                samples["collector"].append(now[0])
                samples["program"].append(now[1])
        except (OSError, TypeError):
            pass  # It has just ended.
        time.sleep(0.1)
    return samples


def soak(millions: int, folder: Path) -> None:
    submits = -(-millions * 10**6 // (PROCESSES * THREADS * GROUPS * SIZE))
    # Each thread also reports its NaN.
    sent, trace = (submits * GROUPS * SIZE + 1) * PROCESSES * THREADS, folder / "trace"
    run = [GPUSONDE, "run", "-q", "--no-messages", "--ring-size", "1M", "-o", trace]
    with (folder / "stderr").open("w") as errors:
        collector = subprocess.Popen(
            [*run, *INSPECTING, "--", *numbered(submits)], stderr=errors, start_new_session=True
        )
        samples = _sample(collector)
    said = (folder / "stderr").read_text()
    assert collector.returncode == 0 and " lost" not in said, said
    dropped = sum(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) messages? dropped", said))
    delivered = check_messages(TraceReader(trace), submits * GROUPS * SIZE)
    print(
        f"{sent:,} sent: {delivered:,} delivered and {dropped:,} dropped; none torn or duplicated"
    )
    assert delivered + dropped == sent
    assert f"; {PROCESSES * THREADS} invocations in all" in said, said
    for name, usage in samples.items():
        # The second quarter against the last, since the first has the start-up.
        _, early, _, late = (np.max(each, axis=0) for each in np.array_split(usage, 4))
        print(
            f"{name}: {early[0] / 1e6:.1f} to {late[0] / 1e6:.1f} MB, "
            f"{early[1]} to {late[1]} descriptors"
        )
        assert late[0] - early[0] < _GROWTH_BYTES and late[1] <= early[1]
    assert samples


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        soak(int(sys.argv[1]) if sys.argv[1:] else 1000, Path(name))
