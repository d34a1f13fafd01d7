"""Turns Office files, PDFs, SVG and HTML into PDFs and pictures."""
