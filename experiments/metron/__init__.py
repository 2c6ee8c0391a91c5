"""`nearslice metron`: chains, NIC rules and deployment for a Metron agent."""
