"""The policy and all that follows from it, as pure functions. The only I/O is reading the file."""
