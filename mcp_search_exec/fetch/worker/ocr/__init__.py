"""Recognises the text of scans and photos, with the Tesseract inside liteparse."""
