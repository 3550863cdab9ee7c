"""New batches in, fresh results out: one step for cron, and the same as a server."""
