"""The definitions of `nearslice experiment`. Each repeats a measurement of a paper."""
