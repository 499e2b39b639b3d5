"""The job queue's workers. No other package knows procrastinate's tables."""
