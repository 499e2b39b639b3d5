"""The one path of a tool call, whatever its origin: submit, edit, execute."""
