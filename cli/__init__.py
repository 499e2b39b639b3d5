"""The commands, and the wiring of the process."""
