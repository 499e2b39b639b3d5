"""The keys of policy.yaml."""
