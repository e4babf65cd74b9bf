"""The two loaders that scripts/set-up-level-zero installs, and what is built against them."""

import subprocess
from dataclasses import dataclass

from building import BUILT, PROGRAMS, TESTS, is_stale, locked

FOLDER = TESTS.parent / "build" / "level-zero"
VALIDATION = {
    "ZE_ENABLE_VALIDATION_LAYER": "1",
    "ZE_ENABLE_PARAMETER_VALIDATION": "1",
}


@dataclass(frozen=True)
class Stack:
    age: str

    @property
    def libraries(self):
        return FOLDER / self.age / "lib"

    @property
    def headers(self):
        return FOLDER / self.age / "include"

    def program(self, *flags):
        return self._build("level_zero", "libze_loader.so.1", *flags)

    def environment(self, *, is_faulty=False, is_validated=True):
        driver = "libze_null.so.1"
        if is_faulty:
            driver = self._build("level_zero_faults", driver, "-shared", "-Wno-unused-parameter")
        chosen = {"LD_LIBRARY_PATH": str(self.libraries), "ZE_ENABLE_ALT_DRIVERS": str(driver)}
        return chosen | (VALIDATION if is_validated else {})

    def steps_program(self):
        return self._build("level_zero_steps", "libze_loader.so.1")

    def async_environment(self):
        """Without validation, which would refuse the events that an extension makes."""
        faulty = self.environment(is_faulty=True, is_validated=False)
        below = faulty["ZE_ENABLE_ALT_DRIVERS"]
        driver = self._build("level_zero_async", below, "-shared", "-Wno-unused-parameter")
        return faulty | {"ZE_ENABLE_ALT_DRIVERS": str(driver)}

    def _build(self, name, library, *flags):
        source = PROGRAMS / f"{name}.c"
        target = BUILT / "".join([name, "-", self.age, *flags])
        with locked(target.name):
            if is_stale(target, [source, PROGRAMS / "level_zero_tables.h"]):
                command = ["cc", "-D_GNU_SOURCE", "-O2", "-g", "-fPIC", "-Wall", "-Wextra"]
                command += ["-Werror", "-pthread", f"-I{self.headers}", *flags, source]
                command += ["-Wl,--no-as-needed", self.libraries / library]
                command += ["-Wl,--allow-shlib-undefined", "-ldl", "-o", target]
                subprocess.run(command, check=True)
        return target


OLD, NEW = Stack("old"), Stack("new")
