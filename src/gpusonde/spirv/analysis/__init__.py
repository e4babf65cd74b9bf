"""Facts about a module. Each is worked out once, and cached on the module."""
