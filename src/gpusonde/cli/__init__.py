"""The command line. `commands` has each command, and the other modules what they share."""
