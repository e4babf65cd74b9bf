"""What the launches of a trace bound: descriptors, large arrays of them, and push constants."""
