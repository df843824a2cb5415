"""The datasets' own files: where they lie, and how to read and write them."""
