class Refusal(Exception):
    """Nothing can be tested. The message says why, and what to do."""
