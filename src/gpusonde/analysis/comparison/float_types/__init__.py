"""Compares runs that keep their values in different float types, such as float32 and float16."""
