"""Rows for the sites that found something and have no message, so that no export lacks them."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from gpusonde.events.codes import SITE_FINDINGS
from gpusonde.events.firings import Firing
from gpusonde.events.message_origins import ORIGIN_ROW, Origins
from gpusonde.events.messages import Messages
from gpusonde.text import counted
from gpusonde.trace.folder import JOURNAL, damaged
from gpusonde.trace.reader import TraceReader
from gpusonde.wire.ring import Stage


def unshown_messages(reader: TraceReader) -> Iterator[Messages]:
    """At most one batch, with a row for each such site's first firing. It has no values."""
    try:
        batch = _batch(reader)
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise damaged(reader.folder, f"a finding in {JOURNAL} cannot be read ({error})") from error
    if batch:
        yield batch


def _batch(reader: TraceReader) -> Messages | None:
    sites = list(reader.journal.sites)
    firings: dict[int, Firing] = {}
    for notice in reader.journal.notices:
        if (
            notice.code == SITE_FINDINGS
            and notice.fields.get("firing")
            and not notice.fields["shown"]
        ):
            number, count = notice.fields["site"], notice.fields["count"]
            firings[number] = msgspec.convert(notice.fields["firing"], Firing)
            kind = sites[number].kind
            unit = "launch" if kind.judges_launches else "invocation"
            text = f"{kind.noun} in {counted(count, unit)} (0 shown)"
            sites[number] = replace(sites[number], format=text, arguments=())
    if not firings:
        return None
    rows = list(firings.values())
    x, y, z = np.array([each.invocation for each in rows], np.uint32).T.copy()
    origins = np.array([tuple(each.origin) for each in rows], ORIGIN_ROW)
    return Messages(
        sites,
        process=np.array([each.process for each in rows], np.uint32),
        site=np.array(list(firings), np.uint32),
        stage=np.array([Stage(each.stage) for each in rows], np.uint8),
        x=x,
        y=y,
        z=z,
        dispatch=np.zeros(len(rows), np.uint32),
        starts=np.zeros(len(rows), np.intp),
        words=np.zeros(0, np.uint32),
        origins=Origins(origins, np.arange(len(rows)), reader.journal.kernels),
    )
