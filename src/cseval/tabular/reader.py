"""Read rows, each with its location, from a file in any supported format."""

import io
from os import PathLike
from pathlib import Path, PurePosixPath

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.json_rows import estimate_value_count, read_json_rows
from cseval.tabular.types import (
    SAVE_AS_TABLE_HINT,
    DataFile,
    LogFile,
    Row,
    check_row_count,
    check_size,
    check_value_count,
)

_JSON = (".json", ".jsonl", ".ndjson")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers", ".et")
_DOCUMENTS = (".xml", ".gift", ".docx", ".pdf")
_BOM_AND_WHITESPACE = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


def to_data_file(path: str | PathLike[str]) -> DataFile:
    return path if isinstance(path, DataFile) else DataFile(path)


def read_tables(path: str | PathLike[str]) -> list[list[Row]]:
    """The rows of a file, or of each data file in a zip. Each format's library loads on use."""
    file = to_data_file(path)
    content, suffix = read_limited_bytes(Path(file)), Path(file).suffix.lower()
    # Older workbooks and those with a password have this signature.
    if content.startswith(b"\xd0\xcf\x11\xe0") or suffix in _OTHER_SPREADSHEETS:
        raise InputError(f"Can't read {file}. Save it as .xlsx with no password, or as CSV.")
    if suffix in _DOCUMENTS:
        raise InputError(f"Can't read {file}. {SAVE_AS_TABLE_HINT}")
    if content.startswith(b"PK\3\4") or suffix in (".zip", ".xlsx"):
        return _read_archive(file, content)
    if content.startswith(b"PAR1") or suffix == ".parquet":
        from cseval.tabular.parquet import read_parquet_rows

        return [read_parquet_rows(str(file), content)]
    starts_as_json = content[:4096].lstrip(_BOM_AND_WHITESPACE).startswith((b"{", b"["))
    if suffix in _JSON or (starts_as_json and suffix not in (".csv", ".tsv")):
        return [read_json_rows(str(file), content, is_log=isinstance(file, LogFile))]
    from cseval.tabular.delimited import read_delimited_rows

    return [read_delimited_rows(file, content)]


def read_limited_bytes(path: Path) -> bytes:
    try:
        check_size(str(path), path.stat().st_size)
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    check_size(str(path), len(content))
    return content


def _read_archive(file: DataFile, content: bytes) -> list[list[Row]]:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_workbook = "xl/workbook.xml" in archive.namelist()
            members = [m for m in archive.infolist() if is_workbook or _is_json_member(m.filename)]
            check_size(str(file), sum(member.file_size for member in members), unpacked=True)
            parts = {}
            for member in members:
                # zipfile unpacks the other methods whole, whatever size they claim.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile("only Deflate is read. Unpack it and pass the file")
                # An understated size fails here with a checksum error.
                with archive.open(member) as part:
                    parts[member.filename] = part.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"Can't unpack {file}: {error}.") from error
    if is_workbook:
        from cseval.tabular.workbook import read_workbook_rows

        return [read_workbook_rows(file, content, parts)]
    if not parts:
        raise InputError(f"{file} holds no .json or .jsonl file. Unpack it and pass the file.")
    check_value_count(file, sum(map(estimate_value_count, parts.values())))
    tables, count = [], 0
    for name, text in parts.items():
        tables.append(read_json_rows(f"{file}/{name}", text))
        check_row_count(file, count := count + len(tables[-1]))
    return tables


def _is_json_member(name: str) -> bool:
    member = PurePosixPath(name)
    return member.suffix.lower() in _JSON and not member.name.startswith(".")
