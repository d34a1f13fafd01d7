"""What replicas share through Redis. Imported only when REDIS_URL is set."""
