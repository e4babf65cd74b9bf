"""What a run found, as one entry for each bug. Every view shows these."""
