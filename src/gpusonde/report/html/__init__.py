"""The report page: one file that works offline, whatever the size of the run."""
