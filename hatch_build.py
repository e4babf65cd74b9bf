"""Builds the probes into the wheel. One wheel serves every Python: no probe links against it."""

import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProbeBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            return
        root = Path(self.root)
        sys.path[:0] = [str(root), str(root / "src")]
        from probes.build import PACKAGED_PROBES, build_probes, obstacle
        from probes.codegen.bindings import BINDINGS, write_bindings

        # The command line imports these, even where there are no probes.
        write_bindings(root)
        build_data["artifacts"].append(f"/{BINDINGS}")
        if reason := obstacle():
            self.app.display_warning(f"Building without the probes, which run needs: {reason}")
            return

        build_probes(root / PACKAGED_PROBES)
        build_data["artifacts"].append(f"/{PACKAGED_PROBES}")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
