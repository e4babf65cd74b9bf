import os
import re
import sys
import tempfile
from pathlib import Path

from building import program

from benchmarks.measuring import GPUSONDE, execute
from benchmarks.workloads import ALL

workloads = {each.__name__: each for each in ALL}
if unknown := set(sys.argv[1:]) - workloads.keys():
    sys.exit(f"no such benchmark: {', '.join(unknown)}; choose from {', '.join(workloads)}")
with tempfile.TemporaryDirectory() as name:
    table = execute([GPUSONDE, "run", "--", program("memory")], Path(name)).stderr
    print(f"{re.findall('statistics: (.*), process', table)[0]}, {os.cpu_count()} cores")
    for workload in sys.argv[1:] or workloads:
        workloads[workload](Path(name))
