"""Format the bytes of a sample file for a YARA question."""

_ESCAPED_BYTES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "\"'\\`" else f"\\x{byte:02x}"
    for byte in range(256)
]


def format_bytes_literal(data: bytes) -> str:
    """A file's whole content as a Python bytes literal."""
    return "b'" + data.decode("latin-1").translate(_ESCAPED_BYTES) + "'"
