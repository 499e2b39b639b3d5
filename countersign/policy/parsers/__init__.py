"""The facts that are read out of a call's own text: `sql`, `shell` and `diff`."""
