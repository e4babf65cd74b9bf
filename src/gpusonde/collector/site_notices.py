"""The notice of a finding that the collector works out, and that no record has shown."""

from functools import partial

from gpusonde.events import codes
from gpusonde.events.notices import Notice
from gpusonde.events.sites import Site


def unshown_finding(number: int, site: Site) -> partial[Notice]:
    return partial(
        codes.SITE_FINDINGS,
        site=number,
        shader=site.shader,
        instruction=site.instruction,
        location=site.location,
        source=site.source,
        shown=0,
        is_load=False,
    )
