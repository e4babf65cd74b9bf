"""A check is trusted on a device and driver only once it has found a planted bug there.

`doctor/proof` plants the bugs, in processes of its own. This package says when, and remembers.
"""
