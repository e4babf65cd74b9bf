"""Messages by site: a few as text, beside their source, and all of them as a picture."""

import re
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from gpusonde.analysis.excerpts import Excerpt
from gpusonde.analysis.pictures.chunks import Chunk, ValueKey, message_chunks, site_chunk
from gpusonde.events.messages import Messages
from gpusonde.events.origins import ShaderInfo
from gpusonde.events.site_kinds import TENSOR
from gpusonde.events.sites import Site
from gpusonde.printf.template import Field
from gpusonde.report.html.budget import PageBudget, fair_shares
from gpusonde.report.html.picture_view import PictureView
from gpusonde.report.html.pictures import Gallery
from gpusonde.report.overview import Overview
from gpusonde.spirv.source.sources import numbered_lines

_SAMPLES = 5
_SOURCE_LINES = 6  # on each side
_NAME = re.compile(r"([A-Za-z_][\w.\[\]…]{0,40})\s*[=:]\s*[(\[{]*$")


@dataclass
class SiteView:
    number: int
    site: Site
    count: int
    source: dict[int, str]
    pictured: list[ValueKey]
    unpictured: int
    has_non_finite: bool
    is_source_withheld: bool
    decompiled: Excerpt | None = None
    first: list[str] = field(default_factory=list)
    non_finite: list[str] = field(default_factory=list)
    picture: PictureView | None = None

    def sample(self, messages: Messages, chunk: Chunk) -> None:
        self.first += _lines(messages.select(slice(_SAMPLES - len(self.first))))
        if self.has_non_finite and len(self.non_finite) < _SAMPLES:
            marks = (~np.isfinite(e).reshape(len(messages), -1) for e in chunk.values.values())
            rows = np.flatnonzero(np.any([each.any(axis=1) for each in marks], axis=0))
            self.non_finite += _lines(messages.select(rows[: _SAMPLES - len(self.non_finite)]))

    @property
    def telling_line(self) -> str:
        """The message that is shown beside the site's line. A finding may be a mere count."""
        lines = self.first if self.site.kind.finding else self.non_finite or self.first
        return lines[0] if lines else ""


def site_views(
    overview: Overview, budget: PageBudget, prefix: str
) -> tuple[dict[int, SiteView], Gallery]:
    """A view of each site with findings, and then of each with messages, as far as they fit."""
    views, reader = _chosen(overview, budget), overview.reader
    gallery = Gallery(partial(message_chunks, reader, views), budget)
    for batch in reader.messages(large=True) if views else ():
        for number, rows in batch.by_site():
            if view := views.get(number):
                chunk = site_chunk(batch, number, rows)
                view.sample(batch.select(rows), chunk)
                if view.pictured:
                    gallery.measure(number, chunk, view.pictured)
    for number, view in views.items():
        if packed := gallery.pictures.get(number):
            site = view.site
            view.picture = PictureView(
                f"{prefix}-site{number}-picture",
                packed,
                names={key: _value_name(site, key) for key in view.pictured},
                types={key: site.arguments[key[0]].scalar.value for key in view.pictured},
                command=["messages", str(reader.folder), "--site", site.exact_name],
            )
    return views, gallery


def _chosen(overview: Overview, budget: PageBudget) -> dict[int, SiteView]:
    summary, sites, shaders = overview.summary, overview.journal.sites, overview.journal.shaders
    # Each site's place in the page's lists, which have the origins before all that follows.
    found, suppressed = overview.findings.found, overview.findings.suppressed
    listed = [each.site for each in found] + [each.site for each in overview.highlights]
    listed += [each.site for finding in (*found, *suppressed) for each in finding.occurrences]
    places = {site: place for place, site in enumerate(dict.fromkeys(listed))}

    @cache
    def source(shader: str, file: str) -> dict[int, str]:
        return numbered_lines(shaders[shader].sources.get(file, "")) if shader in shaders else {}

    def order(number: int) -> tuple[object, ...]:
        return places.get(number, len(places)), sites[number].file, sites[number].line

    numbers = [n for n, site in enumerate(sites) if site in summary.counts or n in places]
    numbers.sort(key=order)
    # A check's few reports need no picture, so many more of those sites fit.
    small = [n for n in numbers if n in places and summary.counts[sites[n]] <= _SAMPLES]
    kept = set(small[: budget.findings])
    kept.update([n for n in numbers if n not in kept][: budget.pictures])
    numbers = [n for n in numbers if n in kept]
    wanted = [_worth_a_picture(overview, sites[number]) for number in numbers]
    shares = fair_shares([len(each) for each in wanted], budget.values)
    views = {}
    for number, keys, share in zip(numbers, wanted, shares, strict=True):
        site = sites[number]
        lines = source(site.shader, site.file)
        near = range(site.line - _SOURCE_LINES, site.line + _SOURCE_LINES + 1)
        views[number] = view = SiteView(
            number,
            site,
            summary.counts[site],
            source={n: lines[n] for n in near if n in lines} if site.line in lines else {},
            pictured=sorted(keys[:share]),
            unpictured=len(keys[share:]),
            has_non_finite=bool(summary.nans(site) or summary.infinities(site)),
            is_source_withheld=_is_source_withheld(shaders.get(site.shader)),
        )
        if not view.source and site.kind.is_in_shader:
            view.decompiled = overview.excerpts.around(site.shader, site.instruction, _SOURCE_LINES)
    return views


def _is_source_withheld(shader: ShaderInfo | None) -> bool:
    return bool(
        shader and not shader.is_saved and shader.sources and not any(shader.sources.values())
    )


def _worth_a_picture(overview: Overview, site: Site) -> list[ValueKey]:
    """Those that are not all finite come first. A few messages are all there as text."""
    if overview.summary.counts[site] <= _SAMPLES and site.kind != TENSOR:
        return []
    statistics = overview.summary.statistics(site)
    if site.kind == TENSOR:
        # Its components are elements, which the picture lays out.
        return [(0, part) for part in range(2 if "complex" in site.format else 1) if statistics]
    return sorted(statistics, key=lambda e: not (statistics[e].nans or statistics[e].infinities))


def _lines(batch: Messages) -> list[str]:
    """Each message's line, with its invocation but not its location, which the heading has."""
    lines = [each.decode(errors="replace") for each in batch.each_line(prefix=True)]
    return [each[len(batch.sites[batch.site[0]].location) + 1 :] for each in lines]


def _value_name(site: Site, key: ValueKey) -> str:
    argument, component = key
    if site.kind == TENSOR:
        return ("real part", "imaginary part")[component] if "complex" in site.format else "element"
    name = _argument_name(site, argument)
    return f"{name}[{component}]" if site.arguments[argument].components > 1 else name


def _argument_name(site: Site, argument: int) -> str:
    """`depth` for `depth=%f`, or else its number."""
    word = sum(each.words for each in site.arguments[:argument])
    before = ""
    for piece in site.template.pieces:
        if isinstance(piece, Field) and piece.word == word and (name := _NAME.search(before[-60:])):
            return name[1]
        before += piece if isinstance(piece, str) else "…"
    return f"argument {argument + 1}"
