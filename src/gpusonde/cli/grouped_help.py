"""A command whose help lists its options under headings."""

from typing import Any

import click

from gpusonde.request.table import OPTIONS, Group


class GroupedCommand(click.Command):
    def __init__(self, *arguments: Any, groups: dict[str, Group], **settings: Any) -> None:
        """`groups` has the heading of each parameter that is not a row of the table."""
        super().__init__(*arguments, **settings)
        self._groups = groups | {name: option.group for name, option in OPTIONS.items()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[Group, list[tuple[str, str]]] = {group: [] for group in Group}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                records[self._groups.get(each.name or "", Group.OTHER)].append(record)
        for group, own in records.items():
            if own:
                with formatter.section(group.value):
                    formatter.write_dl(own)
