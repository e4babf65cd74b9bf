"""The buffer that an engine binds itself, as SPIRV-Tools' printf pass laid it out."""

from typing import NamedTuple

DEFAULT_SET = 7
DEFAULT_BINDING = 3
DEFAULT_SHADER_ID = 23

# A record begins with these words, then the stage's if the layout has them, then the format's id.
LENGTH, SHADER_ID, ORDINAL, EXECUTION_MODEL = range(4)


class Layout(NamedTuple):
    counter: int  # its index; the records follow it
    has_stage: bool

    @property
    def format_word(self) -> int:
        return EXECUTION_MODEL + 4 * self.has_stage


# Named by the first release of SPIRV-Tools to write each.
LAYOUTS = {"2020.2": Layout(0, True), "2023.1": Layout(1, True), "2023.6": Layout(1, False)}
WRITTEN_LAYOUT = "2023.1"
