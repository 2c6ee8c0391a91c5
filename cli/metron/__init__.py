"""A client for Metron agents."""
