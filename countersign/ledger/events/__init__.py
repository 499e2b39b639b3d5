"""The audit events: a class for each kind, the code that writes them, and the code that reads them back."""
