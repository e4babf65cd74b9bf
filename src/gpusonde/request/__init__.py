"""What the user asked for, through the command, the API or pytest."""
