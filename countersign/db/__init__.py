"""Postgres: connections, migrations, locks, and the jobs that commit with a change."""
