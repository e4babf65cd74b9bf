"""A device of the client's, as a run would know it."""

import os
from dataclasses import fields

from gpusonde.client.instance import DeviceFacts
from gpusonde.collector.proofs.target import Identity, Surroundings, Target


def identity_of(device: DeviceFacts) -> Identity:
    return Identity(**{each.name: getattr(device, each.name) for each in fields(Identity)})


def own_target(device: DeviceFacts) -> Target:
    """What a program that had this process's environment would have proved."""
    # Slow to import, and the program of a proof has no need of it.
    from gpusonde.request.options import Options

    return Target(identity_of(device), Surroundings(dict(os.environ)), Options().first_sharing)
