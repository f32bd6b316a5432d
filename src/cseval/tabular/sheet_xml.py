"""Read what calamine does not expose: number formats, and a sheet's size before loading."""

import re
from functools import cache
from xml.etree.ElementTree import Element, fromstring

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.types import check_size

# Formats that a workbook names by number alone.
_BUILT_IN_FORMATS = {
    **{"0": "General", "1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "49": "General"},
    **{"9": "0%", "10": "0.00%", "14": "yyyy-mm-dd", "15": "d-mmm-yy", "31": "yyyy-mm-dd"},
}
_FILLED_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*[^<>/])>(?!</)")
_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d{1,7})""")
_STYLE = re.compile(rb"""\ss=["'](\d{1,7})""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})""")
# Excel's 65,490 styles take far fewer.
_MAX_TAGS = 2_000_000


class SheetXml:
    def __init__(self, file: str, parts: dict[str, bytes]) -> None:
        self._file, self._parts = file, parts
        self._codes = (
            _read_format_codes(self._parse_part("xl/styles.xml"))
            if "xl/styles.xml" in parts
            else {}
        )
        texts = _SHARED_TEXT.split(parts.get("xl/sharedStrings.xml", b""))[1:]
        self._text_sizes = dict(enumerate(map(len, texts)))
        targets = {
            link.get("Id"): link.get("Target", "")
            for link in self._parse_part("xl/_rels/workbook.xml.rels")
        }
        self._targets = {
            sheet.get("name"): targets.get(link, "")
            for sheet in self._parse_part("xl/workbook.xml").iterfind("{*}sheets/*")
            for attribute, link in sheet.items()
            if attribute.endswith("}id")
        }
        self._cells = self._text = 0

    def read_number_formats(self, sheet: str) -> dict[tuple[int, int], str]:
        """The number formats other than General, by row and column. Refuses too large a sheet."""
        target, codes = self._targets[sheet], self._codes
        xml = self._parts[target[1:] if target.startswith("/") else f"xl/{target}"]
        number_formats, height, width = {}, 0, 0
        for cell in _FILLED_CELL.finditer(xml):
            if reference := _REFERENCE.search(cell[1]):
                y, x = int(reference[2]), _parse_column_letters(reference[1])
                height, width = max(height, y), max(width, x)
                if codes and (style := _STYLE.search(cell[1])) and int(style[1]) in codes:
                    number_formats[y - 1, x - 1] = codes[int(style[1])]
        self._cells += height * width
        if self._cells > limits.SHEET_CELLS:
            raise InputError(
                f"{self._file}, sheet {sheet}: {height:,} rows by {width:,} columns take the "
                f"workbook past the limit of {limits.SHEET_CELLS:,} cells. "
                "Clear any stray cells, or choose one --sheet."
            )
        # A text that repeats is stored once, and unpacked for each cell.
        self._text += sum(self._text_sizes.get(int(n), 0) for n in _SHARED_USE.findall(xml))
        check_size(self._file, self._text, unpacked=True)
        return number_formats

    def _parse_part(self, name: str) -> Element:
        if self._parts[name].count(b"<") > _MAX_TAGS:
            raise ValueError(f"{name} is too large")
        return fromstring(self._parts[name])


@cache
def _parse_column_letters(letters: bytes) -> int:
    return _parse_column_letters(letters[:-1]) * 26 + letters[-1] - ord("A") + 1 if letters else 0


def _read_format_codes(styles: Element) -> dict[int, str]:
    custom = {f.attrib["numFmtId"]: f.attrib["formatCode"] for f in styles.iterfind("{*}numFmts/*")}
    known = _BUILT_IN_FORMATS | custom
    numbers = [style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/*")]
    codes = (known.get(number, f"no. {number}") for number in numbers)
    return {style: code for style, code in enumerate(codes) if code != "General"}
