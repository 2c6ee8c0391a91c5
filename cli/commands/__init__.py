"""A module for each command. Its docstring describes the command, and `define` adds its options."""
