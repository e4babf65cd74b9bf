"""A module's instructions, and the means to edit and add to them."""
