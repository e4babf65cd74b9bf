"""What the IREE adapter sends: a `RECORD` message each, as one line of JSON and then raw bytes."""

import json
from typing import Any

COMPONENT = "iree"
# The most elements of a tensor in one message. Stored traces have this many, so it cannot shrink.
WIDEST_ROW = 64


def pack(kind: str, data: bytes = b"", **fields: object) -> bytes:
    return json.dumps([kind, fields]).encode() + b"\n" + data


def unpack(record: bytes) -> tuple[str, dict[str, Any], bytes]:
    line, _, data = record.partition(b"\n")
    kind, fields = json.loads(line)
    return kind, fields, data
