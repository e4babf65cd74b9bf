"""Uses of values that nothing has set."""
