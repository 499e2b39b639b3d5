"""Text for people: translations, and characters that do not show."""
