"""The definitions of the benchmarks and experiments that catalogue.toml lists."""
