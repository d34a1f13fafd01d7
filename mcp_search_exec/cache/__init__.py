"""Results worth keeping: memory in front of a store that server processes share."""
