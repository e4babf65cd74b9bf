"""Which rank of an MPI job this process is."""

import os
import re
from pathlib import Path

from gpusonde.errors import Error

# Open MPI, MPICH, any PMIx launcher, then Slurm, whose variable an mpirun inside a job inherits.
_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
_PLACEHOLDER = "{rank}"


def own_rank() -> int | None:
    values = (os.environ.get(name, "") for name in _VARIABLES)
    return next((int(each) for each in values if re.fullmatch("[0-9]{1,9}", each)), None)


def with_rank(path: Path) -> Path:
    if _PLACEHOLDER in str(path) and own_rank() is None:
        raise Error(
            f"{path} needs a rank, and none of {', '.join(_VARIABLES)} holds one; "
            "put the launcher first, as in mpirun -n 4 gpusonde run ..."
        )
    return Path(str(path).replace(_PLACEHOLDER, str(own_rank())))
