"""Cleans and filters the parts of a result that a provider sent."""
