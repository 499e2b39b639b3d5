"""What may happen to an action, as pure functions of a `Change`."""
