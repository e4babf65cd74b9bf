"""What a run yields, in terms that no runtime owns."""
