"""The gpusonde command, for benchmarks of what a launch binds. No option does what this does.

python tracking.py force ARGUMENTS...    tracks bindings, though no check or digest needs them
python tracking.py clock ARGUMENTS...    ends by saying how long the collector spent on them
"""

import atexit
import sys
import time
from collections.abc import Callable
from functools import wraps

from gpusonde.__main__ import main


def _force() -> None:
    from gpusonde.request.options import Options

    Options.records_bindings = property(lambda _options: True)


def _clock() -> None:
    from gpusonde.collector.shaders.service import ShaderService
    from gpusonde.runtimes.vulkan.bindings.tracker import BindingTracker

    spent = []

    def clocked(method: Callable) -> Callable:
        @wraps(method)
        def timed(*arguments: object) -> object:
            start = time.thread_time()
            result = method(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return timed

    ShaderService.uses = clocked(ShaderService.uses)
    BindingTracker.feed = clocked(BindingTracker.feed)
    atexit.register(lambda: print(f"tracking seconds {sum(spent)}", file=sys.stderr))


if __name__ == "__main__":
    {"force": _force, "clock": _clock}[sys.argv.pop(1)]()
    main()
