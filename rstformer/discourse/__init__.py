"""RST trees, their file formats, the LDD and parsers. Knows nothing of summarising."""
