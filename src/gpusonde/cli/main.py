import gc
import importlib
import keyword
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from gpusonde.cli.repeats import refuse_repeats
from gpusonde.descriptors import OUT_OF_DESCRIPTORS, is_for_lack_of_descriptors
from gpusonde.errors import OWN_FAILURE, Error, LaunchError
from gpusonde.report.console import say
from gpusonde.report.output import cause_text

_COMMANDS = (
    "check",
    "run",
    "findings",
    "messages",
    "memory",
    "log",
    "kernels",
    "diff",
    "verify",
    "cut",
    "replay",
    "shaders",
    "report",
    "export",
    "instrument",
    "decode",
    "import",
    "doctor",
)


class _Commands(click.Group):
    """Imports only the command that runs, to keep start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name + "_" * keyword.iskeyword(cmd_name)
        command: click.Command = getattr(
            importlib.import_module(f"gpusonde.cli.commands.{name}"), name
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, arguments, ctx)
        return name, command, arguments


def _print_include_dir(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        click.echo(Path(__file__).parents[1] / "include")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gpusonde", prog_name="gpusonde")
@click.option(
    "--include-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_include_dir,
    help="Print the folder that has the shader includes and the firmware library, and exit.",
)
def gpusonde() -> None:
    """See inside a program that runs on a GPU, without changing it.

    \b
    Examples:
      gpusonde check -- ./app
      gpusonde run -o run.trace -- ./app
      gpusonde report run.trace -o page.html

    \b
    For completion in bash; zsh_source and fish_source serve those shells:
      eval "$(_GPUSONDE_COMPLETE=bash_source gpusonde)"
    """


def main() -> NoReturn:
    status = OWN_FAILURE
    try:
        status = gpusonde.main(prog_name="gpusonde", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "gpusonde"
        say(f"error: {error.format_message().rstrip('.')} (see {command} --help)")
    except click.Abort:
        status = 128 + signal.SIGINT
    except LaunchError as error:
        say(f"error: {error}")
        status = error.status
    except Exception as error:
        if is_for_lack_of_descriptors(error):
            say(f"error: {OUT_OF_DESCRIPTORS}")
        elif isinstance(error, Error):
            say(f"error: {error}")
        elif isinstance(error, MemoryError):
            say("error: gpusonde has run out of memory")
        elif isinstance(error, OSError):
            say(f"error: {cause_text(error)}")
        else:
            raise
    # Whatever could not be written has been reported, and Python would try again at its exit.
    with suppress(OSError):
        sys.stdout.close()
    # Saves a last collection of garbage, which takes longer than many a whole command.
    gc.freeze()
    sys.exit(status)
