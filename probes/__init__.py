"""The C that observed processes load, and its build."""
