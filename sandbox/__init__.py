"""A local Slack, for the demo, for rehearsing a policy and for the tests."""
