"""Decompiled code beside findings, as text."""

import textwrap
from collections.abc import Iterable, Iterator

from gpusonde.analysis.excerpts import Excerpt, Excerpts
from gpusonde.events.sites import Site
from gpusonde.text import one_line, shortened

_NEIGHBOURS = 2
_LONGEST_LINE = 160
# Each may cost a run of the decompiler, and the first are the ones that matter.
_MOST_EXCERPTS = 10


def excerpt_text(excerpt: Excerpt) -> str:
    """Its place, then its lines with their numbers. The site's own has an arrow."""
    texts = textwrap.dedent("\n".join(excerpt.lines.values())).split("\n")
    rows = [f"    decompiled, {excerpt.place}:"]
    for number, text in zip(excerpt.lines, texts, strict=True):
        arrow = ">" if number == excerpt.line else " "
        rows.append(f"    {arrow}{number:6}  {shortened(one_line(text), _LONGEST_LINE)}".rstrip())
    return "\n".join(rows) + "\n"


def site_excerpts(sites: Iterable[Site], excerpts: Excerpts) -> Iterator[str]:
    """A text for each of the first sites that are findings and have no source."""
    wanted = [site for site in sites if site.kind.finding and site.lacks_source]
    for site in wanted[:_MOST_EXCERPTS]:
        if excerpt := excerpts.around(site.shader, site.instruction, _NEIGHBOURS):
            yield f"{site.location}\n{excerpt_text(excerpt)}"
    if rest := wanted[_MOST_EXCERPTS:]:
        yield f"--site shows the code of the other sites, such as {rest[0].location}\n"
