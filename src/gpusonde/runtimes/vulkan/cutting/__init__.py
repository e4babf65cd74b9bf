"""Plans the snapshots of wire/snapshots.py, and makes cases of them."""
