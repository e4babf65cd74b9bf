"""What `gpusonde doctor` runs: a self-test, and with `--full` the conformance cases."""

APPLICATION_NAME = "gpusonde doctor"
