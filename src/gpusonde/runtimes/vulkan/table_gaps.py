"""Why a batch may go without the table that its checks need."""

NO_ROOM = "a submit binds more than the check's table on the device has room for"
OVERLAP = (
    "launches that waited for a timeline semaphore, which nothing had been submitted to signal, "
    "may have run beside those of another queue"
)
# These have one record in it for them all.
SHARED_SHADER = "launches that share a shader and a number on the device, as in a render pass"
