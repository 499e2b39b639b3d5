"""Loads, checks and evaluates the policy, as pure functions. The only I/O is reading the file."""
