"""What gpusonde itself has to tell the user."""

from enum import Enum
from typing import NamedTuple

# Begins the notice that says why a run printed nothing.
NO_MESSAGES = "no messages: "
# In each notice which means that the memory figures may be wrong.
INCOMPLETE_MEMORY = "the memory figures are incomplete"
NOTHING_TO_INSPECT = "watches and traps are for Vulkan, which was not used"


class Weight(str, Enum):
    ADVICE = "advice"  # -q hides it
    PROBLEM = "problem"  # something could not be observed
    LOSS = "loss"  # something that was observed did not arrive
    FINDING = "finding"  # something is wrong in the program


class Notice(NamedTuple):
    weight: Weight
    text: str
    finding: str = ""  # its name for --fail-on
