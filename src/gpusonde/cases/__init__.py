"""A case is one dispatch, with all that it needs and what it produced."""
