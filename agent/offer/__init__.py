"""The tools as the model sees them. Everywhere else, a tool keeps its own name and schema."""
