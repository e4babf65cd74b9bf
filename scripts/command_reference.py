"""Prints docs/commands.md, from the commands' own help."""

import click

from gpusonde.cli.main import gpusonde

top = click.Context(gpusonde, info_name="gpusonde", terminal_width=100, **gpusonde.context_settings)
contexts = [top]
for name in gpusonde.list_commands(top):
    command = gpusonde.get_command(top, name)
    contexts.append(click.Context(command, top, name, **command.context_settings))

print("# Command reference\n\nThis is each command's `--help`. `make docs` writes it.")
for context in contexts:
    print(f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```")
