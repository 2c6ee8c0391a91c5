"""The papers' experiments: short definitions, and the runner that they share."""
