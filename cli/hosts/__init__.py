"""Replays a capture through a chain, in FastClick or in the embedded host."""
