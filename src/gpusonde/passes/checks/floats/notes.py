"""The sites that count a NaN or an infinity which is no finding.

Suspects share one where they have the same line and sentence, or without lines the same sentence.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from gpusonde.events.site_kinds import HARMLESS_INF, NAN, UNUSED_NAN, SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.checks.floats.messages import unnamed_memory
from gpusonde.passes.checks.floats.suspect import Role, Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.source.places import place_texts


class Notes:
    def __init__(self, shader: Shader, suspects: Iterable[Suspect]) -> None:
        self._shader = shader
        self._members: defaultdict[object, list[Suspect]] = defaultdict(list)
        self._sites: dict[tuple[SiteKind, object], Site] = {}
        for each in suspects:
            self._members[self._group(each)].append(each)

    def site(self, kind: SiteKind, suspect: Suspect) -> Site:
        group = line, event = self._group(suspect)
        if (kind, group) not in self._sites:
            first, *others = self._members[group]
            if kind == NAN:
                own, text = UNUSED_NAN, f"a NaN was {event}, and nothing uses it"
            else:
                own, text = HARMLESS_INF, f"an infinity was {event}, {_excuse(suspect)}"
            if not line and any(each.instruction is not first.instruction for each in others):
                text += " (here or later in the shader)"
            site = self._shader.site(own, first.instruction, text.replace("%", "%%"), ())
            self._sites[kind, group] = replace(site, is_load=suspect.role is Role.LOADED)
        return self._sites[kind, group]

    def _group(self, suspect: Suspect) -> tuple[object, str]:
        return self._shader.lines.line_of(suspect.instruction), self._event(suspect)

    def _event(self, suspect: Suspect) -> str:
        if suspect.role not in (Role.LOADED, Role.STORED):
            return f"given by {suspect.name}" if suspect.is_given else "made"
        place = "an image"
        if suspect.pointer:
            shader, unnamed = self._shader, unnamed_memory(self._shader, suspect.pointer)
            (place,) = place_texts(
                shader.module, shader.pointers.path(suspect.pointer), (), unnamed
            )
            place += suspect.part_name
        return f"loaded from {place}" if suspect.role is Role.LOADED else f"stored to {place}"


def _excuse(suspect: Suspect) -> str:
    if suspect.role is Role.STORED:
        return "as to a mask"
    return "as from a mask" if suspect.is_given else "and is discarded or taken as a limit"
