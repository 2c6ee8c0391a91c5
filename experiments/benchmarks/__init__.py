"""The definitions of `nearslice bench`. Each measures a part of nearslice beside its peers."""
