"""Reading YAML files and the environment."""
