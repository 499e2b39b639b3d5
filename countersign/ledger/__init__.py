"""Actions and their audit events. Every change of state is made here."""
