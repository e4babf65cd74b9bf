"""What a run observes: a program, or firmware in a simulator. These import what only Linux has."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpusonde.collector.observing import Source
from gpusonde.events.sink import Sink
from gpusonde.request.options import Options
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.renode_command import is_renode
from gpusonde.runtimes.registry import require_linux, require_probes


def program_source(
    command: tuple[str, ...], options: Options, is_unread: Callable[[], bool]
) -> Source:
    require_probes()
    from gpusonde.collector.program import starting_environment
    from gpusonde.collector.run import Wish, run_program

    def wish() -> Wish:
        return Wish.UNREAD if is_unread() else Wish.GO_ON

    return partial(run_program, command, starting_environment(), options, wish)


def simulator_source(
    command: tuple[str, ...],
    elf: Path | None,
    selection: EventSelection,
    is_unread: Callable[[], bool],
) -> Source:
    require_linux()
    from gpusonde.collector.program import hold_signals

    hold_signals()
    from gpusonde.collector.firmware.renode import run_renode
    from gpusonde.collector.firmware.simulator import run_simulator
    from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
    from gpusonde.runtimes.firmware.image import Image
    from gpusonde.runtimes.firmware.renode_decoder import RenodeDecoder
    from gpusonde.runtimes.firmware.text_log import TextLogDecoder

    image = Image(elf) if elf else None

    def simulate(sink: Sink) -> int:
        firmware: FirmwareDecoder | TextLogDecoder
        if image:
            firmware = FirmwareDecoder(image, selection, sink)
        else:
            firmware = TextLogDecoder("Renode's log", selection, sink)
        decoder = RenodeDecoder(firmware, sink, is_renode=is_renode(command))
        if is_renode(command):
            return run_renode(command, decoder, sink, is_unread)
        return run_simulator(command, decoder, sink, is_unread)

    return simulate
