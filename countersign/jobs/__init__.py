"""The job queue's workers, which run on procrastinate."""
