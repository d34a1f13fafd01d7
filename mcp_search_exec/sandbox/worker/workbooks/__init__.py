"""Gives the formulas of a workbook that code wrote their values."""
