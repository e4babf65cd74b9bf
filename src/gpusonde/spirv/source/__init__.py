"""What a module tells of its source: lines, names, and decompiled text."""
