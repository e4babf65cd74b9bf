"""The format grammar, and text from columns of values."""
