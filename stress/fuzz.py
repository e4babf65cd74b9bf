"""`python -m stress.fuzz SECONDS [TARGET...]` runs each target under atheris, in turn.

Corpora grow in build/fuzz/TARGET, and an input that fails is saved beside that folder.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gpusonde"]):
    from stress import targets

FOLDER = Path(__file__).parents[1] / "build" / "fuzz"
_CHILD = "GPUSONDE_FUZZ_TARGET"


def fuzz(name: str, seconds: str) -> bool:
    from stress.seeds import seeds

    corpus = FOLDER / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={corpus}-"]
    result = subprocess.run(
        [sys.executable, "-W", "error", "-m", __spec__.name, corpus, *flags],
        env=os.environ | {_CHILD: name},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = result.stdout.decode(errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", output)
    print(
        f"{name}: " + (f"{done[1]} inputs, {done[2]} edges" if done else output[-2500:]), flush=True
    )
    return bool(done) and not result.returncode


if name := os.environ.get(_CHILD):
    atheris.Setup(sys.argv, targets.ALL[name])
    atheris.Fuzz()
else:
    outcomes = [fuzz(each, sys.argv[1]) for each in sys.argv[2:] or targets.ALL]
    sys.exit(not all(outcomes))
