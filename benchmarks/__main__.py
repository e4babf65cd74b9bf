import os
import re
import sys
import tempfile
from pathlib import Path

from building import program

from benchmarks import (
    bindings,
    cases,
    checks,
    cold_traps,
    device_memory,
    digests,
    findings,
    firmware,
    flood,
    large_runs,
    launches,
    level_zero,
    long_memory,
    offload,
    overhead,
    passes,
    portability,
)
from benchmarks.measuring import GPUSONDE, execute

ALL = (
    flood.flood,
    flood.formats,
    overhead.sparse,
    overhead.sparse_on_one_core,
    overhead.start_up,
    overhead.small_trace,
    overhead.allocations,
    passes.instrumenting,
    passes.inspecting,
    cold_traps.cold_chain,
    cold_traps.cold_compilers,
    cold_traps.cold_placebo,
    cold_traps.trapped_llama,
    passes.watched_llama,
    checks.checked_matmul,
    checks.checked_llama,
    portability.portable_llama,
    device_memory.ordered_llama,
    device_memory.ordered_kernels,
    findings.mutants,
    findings.beside_validation,
    digests.digested_llama,
    digests.long_comparison,
    cases.cut_llama,
    cases.cut_sizes,
    launches.timing_llama,
    launches.saving_modules,
    launches.times_against_waits,
    launches.launch_memory,
    bindings.descriptor_writes,
    bindings.bound_launches,
    bindings.bound_llama,
    bindings.binding_memory,
    large_runs.collector_memory,
    large_runs.reports,
    large_runs.exact_page,
    large_runs.report_page,
    long_memory.resources,
    long_memory.long_memory,
    offload.offload,
    level_zero.level_zero,
    firmware.firmware,
)

workloads = {each.__name__: each for each in ALL}
if unknown := set(sys.argv[1:]) - workloads.keys():
    sys.exit(f"no such benchmark: {', '.join(unknown)}; choose from {', '.join(workloads)}")
with tempfile.TemporaryDirectory() as name:
    table = execute([GPUSONDE, "run", "--", program("memory")], Path(name)).stderr
    print(f"{re.findall('statistics: (.*), process', table)[0]}, {os.cpu_count()} cores")
    for workload in sys.argv[1:] or workloads:
        workloads[workload](Path(name))
