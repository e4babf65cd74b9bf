"""IREE's Python runtime, through an adapter that the program loads its modules with."""

from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.runtime import RecordDecoder, Runtime


def _decoder(context: RunContext, process: int) -> RecordDecoder:
    from gpusonde.runtimes.iree.decoder import IreeDecoder

    return IreeDecoder(context, process)


RUNTIME = Runtime(record_decoder=_decoder)
