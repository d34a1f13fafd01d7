"""Web search over several providers, with pacing, failover and caching."""
