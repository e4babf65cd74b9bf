"""The log table."""

import pyarrow as pa
import pyarrow.compute as pc

LOG_SCHEMA = pa.schema(
    {
        "time_ns": pa.int64(),
        "process": pa.uint32(),
        "thread": pa.uint32(),
        "device": pa.uint32(),
        "component": pa.string(),
        "type": pa.string(),
        "level": pa.uint8(),
        "event": pa.string(),
        "text": pa.string(),
        "duration_ns": pa.uint64(),
        "bytes": pa.uint64(),
        "kernel": pa.string(),
        "label": pa.string(),
        "dispatch": pa.uint32(),
    }
)


def log_lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts = (batch["component"], " --> [", batch["type"], "] ", batch["text"], "\n")
    return pc.binary_join_element_wise(*parts, "")
