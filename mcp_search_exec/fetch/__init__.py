"""Reading the web: address guard, download, decoding, extraction and passages."""
