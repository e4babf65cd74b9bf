from functools import partial
from pathlib import Path

import click

from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.launches.sieve import LaunchSieve
from gpusonde.analysis.queries import dispatch_labels
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.unshown import unshown_messages
from gpusonde.cli import parameters
from gpusonde.cli.reading import (
    judge_traces,
    open_traces,
    progress_bar,
    say_unmatched_globs,
    traces_argument,
)
from gpusonde.cli.showing import MessageView, Source, message_options
from gpusonde.errors import Error
from gpusonde.events.checks import Checks
from gpusonde.events.codes import SITE_FINDINGS
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.notices import Notice
from gpusonde.events.sites import Site
from gpusonde.report.console import say
from gpusonde.report.ranks import heading
from gpusonde.trace.reader import TraceReader


@click.command()
@traces_argument
@parameters.fail_on_option
@parameters.allow_incomplete_option
@parameters.as_checks
@parameters.launch_filter_options
@message_options
def messages(
    traces: tuple[Path, ...], checks: Checks, wanted: LaunchFilter, view: MessageView
) -> int:
    """Show, summarise or export the messages in saved traces.

    --fail-on judges each whole trace, whichever messages are shown.

    \b
    Example:
      gpusonde messages run.trace --site blur.comp:14 --summary
    """
    readers = open_traces(traces)
    for reader in readers:
        _require_origins(reader, wanted)
    sources = [
        Source(
            each.journal.sites,
            each.messages(),
            partial(dispatch_labels, each),
            each.manifest.rank,
            heading(each),
            wanted.needs_numbers or each.journal.coverage.plan_or_default.shows_launches,
            LaunchSieve(wanted, each.journal.kernels, each.launches()) if wanted else None,
            Excerpts(each.module),
            _finding_sites(each) if view.summary else (),
            unshown_messages(each),
        )
        for each in readers
    ]
    view.show(sources, partial(progress_bar, readers, "messages"))
    for reader in readers:
        for notice in reader.journal.notices:
            if notice.code.explains_silence or (view.summary and _counts_more(notice)):
                say(f"{reader.folder}: {notice.text}")
    return judge_traces([SavedRun(reader) for reader in readers], checks)


def _finding_sites(reader: TraceReader) -> list[Site]:
    """The origins first."""
    return [reader.journal.sites[n] for n in SavedRun(reader).findings.ranks if n is not None]


def _counts_more(notice: Notice) -> bool:
    """Whether a site fired more often than its saved reports, which a summary counts, show."""
    return notice.code == SITE_FINDINGS and notice.fields["shown"] < notice.fields["count"]


def _require_origins(reader: TraceReader, wanted: LaunchFilter) -> None:
    """Otherwise the filter could decide about no message at all."""
    plan = reader.journal.coverage.plan_or_default
    if wanted.needs_numbers and not plan.numbers_launches:
        raise Error(
            f"the messages in {reader.folder} have no launch numbers; give --launch or --frame to "
            "gpusonde run, or save the run with --dispatch-ids"
        )
    say_unmatched_globs(reader, wanted)
