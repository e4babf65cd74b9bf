"""What the runtimes share in following launches."""
