"""Refuses an option that is given twice and takes one value, of which click would keep the last."""

from collections import Counter

import click


def refuse_repeats(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    context = click.Context(command, parent, command.name, **command.context_settings)
    # The command's own parsing reports every other mistake.
    context.resilient_parsing = True
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if (
            count > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            name = max(option.opts, key=len)
            advice = getattr(option, "advice_if_repeated", "give it once")
            raise click.UsageError(f"{name} is given {count} times; {advice}", context)
