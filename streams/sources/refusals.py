"""Recognising files that are not lines of UTF-8, and advising how to feed them."""

import re

# Enough for a tar header, and for several lines.
SNIFFED_BYTES = 4096

_CHARACTER = rb"[\t-~]"
# The start of a file, what that makes it, and a command that prints its lines or unpacks it.
_KINDS = [
    (rb"PK(?:\x03\x04|\x05\x06|\x07\x08)", "a zip archive", "unzip FILE -d DIR"),
    (rb".{257}ustar(?:\0| )", "a tar archive", "tar -xf FILE -C DIR"),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", "7z x FILE -oDIR"),
    (rb"Rar!\x1a\x07", "a RAR archive", "unrar x FILE DIR/"),
    (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "compressed with LZ4", "lz4 -dc FILE"),
    (rb"LZIP\x01", "compressed with lzip", "lzip -dc FILE"),
    (rb"\x89LZO\0", "compressed with lzop", "lzop -dc FILE"),
    (rb"\x5d\0\0", "compressed with LZMA", "xz -dc FILE"),
    (rb"\x1f\x9d", "compressed with compress", "gzip -dc FILE"),
    # These four are met only in a pipe, or inside another of them.
    (rb"\x1f\x8b", "still compressed with gzip", "gzip -dc"),
    (rb"BZh\d1AY&SY", "still compressed with bzip2", "bzip2 -dc"),
    (rb"\xfd7zXZ\0", "still compressed with xz", "xz -dc"),
    (rb"\x28\xb5\x2f\xfd", "still compressed with Zstandard", "zstd -dc"),
    (rb"LPKSHHRH", "a systemd journal", "journalctl -o cat --file FILE"),
    (rb"PAR1\x15", "a Parquet file", ""),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "in UTF-32", "iconv -f UTF-32 -t UTF-8 FILE"),
    (rb"\xff\xfe|\xfe\xff", "in UTF-16", "iconv -f UTF-16 -t UTF-8 FILE"),
    (rb"(?:%b\0\0\0){8}" % _CHARACTER, "in UTF-32", "iconv -f UTF-32LE -t UTF-8 FILE"),
    (rb"(?:\0\0\0%b){8}" % _CHARACTER, "in UTF-32", "iconv -f UTF-32BE -t UTF-8 FILE"),
    (rb"(?:%b\0){8}" % _CHARACTER, "in UTF-16", "iconv -f UTF-16LE -t UTF-8 FILE"),
    (rb"(?:\0%b){8}" % _CHARACTER, "in UTF-16", "iconv -f UTF-16BE -t UTF-8 FILE"),
    (rb"[^\r\n\0]++\r[^\r\n][^\n\0]*+\n?\Z", "text with CR for line ends", r"tr '\r' '\n' < FILE"),
]


def refusal_of(start: bytes, *, is_unpacked: bool = False) -> str | None:
    """Complete a sentence that starts with the file's name, if its lines cannot be read.

    >>> refusal_of("192.0.2.1 - -".encode("utf-16"))
    'is in UTF-16; feed it as: iconv -f UTF-16 -t UTF-8 FILE | footfall ... -'
    """
    for pattern, kind, command in _KINDS:
        if re.match(pattern, start[:SNIFFED_BYTES], re.DOTALL):
            if not command:
                return f"is {kind}; have the log written as text or JSON"
            if "FILE" not in command:
                return f"is {kind}; pipe it through {command} first"
            if kind.endswith("archive"):  # in a pipe, its compressed members would be lost
                return f"is {kind}; unpack it with `{command}`, and give the folder of the logs"
            if is_unpacked:
                return f"is {kind} inside; unpack it, and feed it as: {command} | footfall ... -"
            return f"is {kind}; feed it as: {command} | footfall ... -"
    return None
