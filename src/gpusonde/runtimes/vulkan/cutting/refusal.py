from gpusonde.errors import Error


class RefusalError(Error):
    """Why a launch cannot be cut, as a phrase about "it"."""
