"""The errors that gpusonde reports to its user. Anything else is a bug in gpusonde."""

# Apart from the statuses that programs commonly return, as with env and timeout.
OWN_FAILURE = 125


class Error(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""


class LaunchError(Error):
    """The program could not be started. `status` is what a shell would have returned."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
