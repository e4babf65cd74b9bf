"""What all analyses share."""

from typing import TypeVar

from gpusonde.spirv.ir.module import Module

_Analysis = TypeVar("_Analysis", bound="Analysis")


class Analysis:
    """Get one with `of`, which makes it once for each module."""

    def __init__(self, module: Module) -> None:
        self.module = module

    @classmethod
    def of(cls: type[_Analysis], module: Module) -> _Analysis:
        analysis: _Analysis | None = module.analyses.get(cls)
        if analysis is None:
            analysis = module.analyses[cls] = cls(module)
        return analysis
