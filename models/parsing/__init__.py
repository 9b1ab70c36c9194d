"""Parsing: `formats` reads a line into an `Entry`, and `reader` makes entries into requests.

To add a log format:

    JSON with other keys    add the keys to `FIELDS` in fields.py
    text                    add a function like `read_proxy_manager` to `TEXT_FORMATS` in formats.py
    a W3C column            add it to `_VARIABLES` in w3c.py
    a shipper's envelope    add it to `HEADER` in prefixes.py, or `_PAYLOADS` in json_lines.py

To test it, rewrite tests/log-forms/more/stern.log in the new format, as another .log beside it,
and run tests/tools/commands/test_parse.py.
`bulk` needs no change. Strangers write much of a line: keep every pattern linear in time.
"""
