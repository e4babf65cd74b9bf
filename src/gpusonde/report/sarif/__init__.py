"""Findings as a SARIF 2.1.0 log, which code hosts show beside the source."""
