from pathlib import Path

import click

from gpusonde.cli import parameters
from gpusonde.cli.bundles import bundled
from gpusonde.cli.live_run import Ending, LiveRun, Views, trace_request
from gpusonde.collector.firmware.streams import StreamDecoder, read_capture
from gpusonde.events.checks import Checks
from gpusonde.events.coverage import Plan
from gpusonde.events.log_filter import EVERYTHING, LogFilter
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
from gpusonde.runtimes.firmware.image import Image
from gpusonde.runtimes.firmware.renode_decoder import RenodeDecoder
from gpusonde.runtimes.firmware.text_log import TextLogDecoder


@click.command("import")
@click.argument("source", type=click.Path(path_type=Path, allow_dash=True, readable=False))
@parameters.elf_option
@click.option(
    "--baud", type=click.IntRange(1), help="Set a serial device's rate. [default: as it is]"
)
@parameters.no_prefix_option
@parameters.summary_option
@parameters.no_messages_option
@parameters.table_option("log")
@parameters.trace_options
@parameters.check_options
@parameters.quiet_option
@bundled("views", Views)
def import_(
    source: Path,
    elf: Path | None,
    baud: int | None,
    views: Views,
    log: LogFilter | None,
    output: Path | None,
    force: bool,
    checks: Checks,
) -> int:
    """Read a firmware's output from a file, a serial device, or - for a pipe.

    With --elf it is a capture of frames, or Renode's output with frames in it. Without, it is a
    text log with Renode's simprint lines or IREE's memory statistics.

    \b
    Examples:
      gpusonde import /dev/ttyUSB0 --baud 115200 --elf firmware.elf
      gpusonde import renode.log -o run.trace --max-memory 2M
    """
    if others := checks.of_shaders:
        raise click.UsageError(f"--fail-on {min(others)} is for shaders")
    log = parameters.chosen_log(log)
    saved_log = EVERYTHING if output else LogFilter()
    selection = EventSelection(saved_log if log is None else log)
    image = Image(elf) if elf else None
    live = LiveRun(
        views, checks, trace_request(output, [str(source)], force, [elf]), shows_log=bool(log)
    )

    def read(sink: Sink) -> int | None:
        decoder: StreamDecoder
        if image:
            decoder = RenodeDecoder(FirmwareDecoder(image, selection, sink), sink)
        else:
            name = "the input" if str(source) == "-" else source.name
            decoder = TextLogDecoder(name, selection, sink)
        return read_capture(source, baud, decoder, live.is_unread)

    _, own_status = live.run(read, Plan(), Ending())
    return own_status
