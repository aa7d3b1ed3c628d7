"""Readers for the data files that users bring: bytes in, rows or data frames out.

- `tables` turns CSV, JSON, Parquet or TensorBoard events into columns of text.
- `pairs` reads source and target sentences, from such a table or from plain lines.
- `logs` reads accuracy curves that another program logged.

All of them follow one rule. A file gives the same result however it was saved, and if it could be
read in two ways, the reader raises an error that names the file, the line and the fix. The accepted
formats are listed in `docs/files.md`. Nothing here knows about grammars, datasets or models.
"""
