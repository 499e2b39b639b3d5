"""A few rules that stand in for a language model, so that the demo needs no account."""
