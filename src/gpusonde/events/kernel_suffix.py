"""The suffix that tells kernels of one name apart, as in `blur~d0fb` and `blur~d0fb-9c21`.

Its first part stands for the code, and its second for how that is specialised. Neither depends on
the program's other kernels, so a suffix means the same kernel in every run.
"""

import hashlib
import re

MARK = "~"
_SHORT_DIGITS, _FULL_DIGITS = 4, 8
_PART = f"[0-9a-f]{{{_SHORT_DIGITS},{_FULL_DIGITS}}}"
_SUFFIXED = re.compile(f"(.+){MARK}({_PART})(?:-{_PART})?")


def suffix_part(*facts: object) -> str:
    """The facts are strings, numbers, and lists or tuples of them."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:_FULL_DIGITS]


def full_suffix(code: str, specialisation: str = "") -> str:
    return f"{code}-{specialisation}" if specialisation else code


def short_suffix(full: str) -> str:
    return "-".join(part[:_SHORT_DIGITS] for part in full.split("-"))


def endings(full: str) -> tuple[str, ...]:
    """What may follow a name, to choose only the kernels with this suffix."""
    return (MARK + short_suffix(full), MARK + full) if full else ()


def split_code_part(name: str) -> tuple[str, str]:
    """The name without its suffix, and the suffix's first part, which is empty if it has none."""
    match = _SUFFIXED.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")
