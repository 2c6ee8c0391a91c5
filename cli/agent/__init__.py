"""A Metron agent for FastClick's main branch."""
