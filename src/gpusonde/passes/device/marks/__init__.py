"""A mark beside each value that may be undefined, which follows it until it is used."""
