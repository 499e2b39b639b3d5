"""The sandbox in a browser: `routes` takes what a person does, `screen` says what they see, `static/` draws it."""
