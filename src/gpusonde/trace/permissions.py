"""Gives a file that replaces another the same permissions, from before its first byte."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

_ACL = "system.posix_acl_access"
_ALL_BITS = stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO


@dataclass(frozen=True)
class Permissions:
    owner: int
    group: int
    mode: int
    acl: bytes  # empty if the mode says it all


def permissions_of(path: Path) -> Permissions | None:
    """None if there is no such file, or the system has no such permissions."""
    try:
        facts = path.stat()
    except OSError:
        return None
    if os.name != "posix" or not stat.S_ISREG(facts.st_mode):
        return None
    acl = b""
    # Only Linux has the call, and it fails for a file with no ACL.
    with suppress(OSError, AttributeError):
        acl = os.getxattr(path, _ACL)
    return Permissions(facts.st_uid, facts.st_gid, facts.st_mode & _ALL_BITS, acl)


def strictest(several: Sequence[Permissions]) -> Permissions | None:
    """Permissions that allow only what all of these do."""
    if not several:
        return None
    first = several[0]
    mode, acl = first.mode, first.acl
    for each in several:
        mode &= each.mode
        if (each.group, each.acl) != (first.group, first.acl):
            mode, acl = mode & ~stat.S_IRWXG, b""
    return replace(first, mode=mode, acl=acl)


def create_file(path: Path, permissions: Permissions | None) -> BinaryIO:
    """Opens a new file in place of any at `path`. With None it has the user's default permissions.

    The old one is unlinked and not emptied, since a reader may have it open or mapped.
    """
    path.unlink(missing_ok=True)
    if permissions is None:
        return path.open("xb")
    # Whoever opened it while it was wider could go on reading, so it begins as the user's alone.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IRUSR | stat.S_IWUSR)
    # Where a step fails, as on a file system with no permissions, the file stays that narrow.
    with suppress(OSError):
        _apply(descriptor, permissions)
    return os.fdopen(descriptor, "wb")


def _apply(descriptor: int, permissions: Permissions) -> None:
    # The folder may have given it an ACL that the old file did not have.
    with suppress(OSError, AttributeError):
        os.removexattr(descriptor, _ACL)
    try:
        os.fchown(descriptor, -1, permissions.group)
    except OSError:
        # What one group was allowed must not pass to another.
        os.fchmod(descriptor, permissions.mode & ~stat.S_IRWXG)
        return
    if permissions.acl:
        os.setxattr(descriptor, _ACL, permissions.acl)
    os.fchmod(descriptor, permissions.mode)
    # Only root may give a file away.
    os.fchown(descriptor, permissions.owner, -1)
