"""What each launch binds. A connection's thread keeps it, from the layer's forwarded calls."""
