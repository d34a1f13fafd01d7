"""The tools as a model sees them: each one's schema, argument reading and reply text."""
