"""The YAML formats, the settings, and the pure rules that read them."""
