"""Parsing: `formats` reads a line into an `Entry`, and `reader` makes entries into requests.

To add a log format:

    JSON with other keys    add the keys to `FIELDS` in fields.py
    text                    add a function or `Template(...).read` to `TEXT_FORMATS` in formats.py
    a W3C column            add it to `_VARIABLES` in w3c.py
    an envelope             add it to `HEADER` in prefixes.py, or `_PAYLOADS` in json_lines.py

To test it, write the visit in tests/log-forms/more/ once more, in the new format.
`bulk` is only a quick path. Strangers write much of a line: keep every pattern linear in time.
"""
