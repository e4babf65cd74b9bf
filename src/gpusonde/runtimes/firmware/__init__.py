"""Bare-metal firmware: frames from a byte stream, and the text logs of older firmware."""
