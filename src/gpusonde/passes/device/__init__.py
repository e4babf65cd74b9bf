"""Device code that several passes share."""
