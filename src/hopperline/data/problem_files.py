"""Reads a file of problems, in any of the forms in which people save one."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from hopperline.data.folders import TABLE_SUFFIXES, SourceError
from hopperline.data.tables import json_rows, parquet_rows
from hopperline.recipe.corpus import Collect

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*TABLE_SUFFIXES, *WORKBOOKS, ".json", ".csv", ".tsv", ".txt")
MOST_ROWS, DEEPEST = 1_000_000, 50
_MOST_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>(?!\s*</)')
_SEPARATORS = ",;\t|"
_ASKING = {"prompt", "question"}
_OUR_FIELDS = {"prompt", "reference", "group", "marks"}
_ROWS_LOOKED_AT = 50

Row = dict[str, Any]
Cells = tuple[int, list[str]]
"""The number of a row in its file, and its cells."""


def read_rows(name: str, file: Path, settings: Collect) -> Iterator[tuple[int | str, Row]]:
    """Each row with its place in the file. A line of a text file that has no header is the field `line`."""
    if next(islice(_rows(name, file, settings), MOST_ROWS, None), None):  # counting is far quicker than collecting
        raise SourceError(f"{name} has over {MOST_ROWS:,} rows, which is the limit")
    for place, row in _rows(name, file, settings):
        if _is_deeper(row, DEEPEST):
            raise SourceError(f"{name}, row {place}: it is nested over {DEEPEST} deep, which is the limit")
        try:
            size = len(json.dumps(row, default=str, ensure_ascii=False).encode())
        except UnicodeEncodeError:
            raise SourceError(f"{name}, row {place}: it holds half of a character, as a cut emoji does") from None
        if size > settings.max_file_bytes:
            raise SourceError(f"{name}, row {place}: its {size:,} bytes are over collect.max_file_bytes")
        own = {key.casefold() if key.casefold() in _OUR_FIELDS - row.keys() else key: it for key, it in row.items()}
        yield place, own


def _is_deeper(value: object, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return inner is not None and (not levels or any(_is_deeper(each, levels - 1) for each in inner))


def _rows(name: str, file: Path, settings: Collect) -> Iterable[tuple[int | str, Row]]:
    lower = name.lower()
    if lower.endswith(".parquet"):
        return parquet_rows(file, name, None)
    if lower.endswith(WORKBOOKS):
        return _workbook_rows(name, file, settings)
    if lower.endswith((*TABLE_SUFFIXES, ".json")):
        if lower.endswith((".json", ".jsonl")) and _opens_an_array(file):
            return _array_rows(name, _read_text(name, file, settings.max_library_bytes))
        return json_rows(file, name, settings.max_expansion)
    text = _read_text(name, file, settings.max_library_bytes)
    csv.field_size_limit(settings.max_library_bytes)
    separator = max(_SEPARATORS, key=lambda each: _fit(text, each))
    if lower.endswith(".csv") or _fit(text, separator)[0]:
        return _table_rows(name, _cells(name, text, separator if any(_fit(text, separator)) else ","))
    return ((number, {"line": line}) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _read_text(name: str, file: Path, most_bytes: int) -> str:
    if file.stat().st_size > most_bytes:
        raise SourceError(
            f"{name} is over {most_bytes:,} bytes, which is the limit. Save it as JSON Lines, or raise "
            "collect.max_file_bytes"
        )
    raw = file.read_bytes()
    try:
        encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return io.TextIOWrapper(io.BytesIO(raw), encoding).read().rstrip("\x1a")
    except UnicodeDecodeError:
        raise SourceError(f"{name} is not text in UTF-8. Save it as UTF-8") from None


def _opens_an_array(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(1000).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"[")


def _array_rows(name: str, text: str) -> Iterator[tuple[int, Row]]:
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"{name} starts as a JSON array, and is not one ({error})") from None
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise SourceError(f"{name}, row {number}: a row must be a JSON object")
        yield number, row


def _cells(name: str, text: str, separator: str) -> Iterator[Cells]:
    """Cells keep their spaces, unless the header too has one after each separator. A Markdown fence is no row."""
    is_spaced = re.match(rf"\s*\w+(?:{re.escape(separator)} +\w+)+ *\n", text) is not None
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=is_spaced)
    try:
        yield from ((reader.line_num, cells) for cells in reader if not _is_filler(cells))
    except csv.Error as error:
        raise SourceError(f"{name}, line {reader.line_num}: {error}") from None


def _is_filler(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells)) or (len(cells) == 1 and re.fullmatch(r"```\w*", cells[0]) is not None)


def _fit(text: str, separator: str) -> tuple[bool, int]:
    """Whether this separator shows a header that we know, and how many of the first rows it parts alike."""
    first: list[Cells] = []
    with suppress(SourceError):
        first.extend(islice(_cells("", text, separator), _ROWS_LOOKED_AT))
    widths = Counter(len(cells) for _, cells in first if len(cells) > 1)
    known = next((cells for _, cells in first if _is_known_header(cells)), None)
    if known and len(known) == 1:  # a table of one column, or a list of words with "question" among them
        return separator == "," and first[0][1] is known, 0
    return known is not None, max(widths.values(), default=0)


def _is_known_header(cells: Sequence[str]) -> bool:
    return any(cell.strip().casefold() in _ASKING for cell in cells)


def _table_rows(name: str, table: Iterable[Cells]) -> Iterator[tuple[int, Row]]:
    """The header is the first row that names a prompt, or else that fills two cells. What is above it is a title."""
    rows = iter(table)
    first = list(islice(rows, _ROWS_LOOKED_AT))
    known = (at for at, (_, cells) in enumerate(first) if _is_known_header(cells))
    wide = (at for at, (_, cells) in enumerate(first) if sum(bool(cell.strip()) for cell in cells) > 1)
    top = next(known, next(wide, 0))
    names = [cell.strip().casefold() for cell in first[top][1]] if first else []
    if twice := [each for each, count in Counter(filter(None, names)).items() if count > 1]:
        raise SourceError(f"{name} has two columns called {twice[0]!r}. Rename or remove one")
    for part in (first[top + 1 :], rows):
        for number, cells in part:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise SourceError(f"{name}, line {number}: it has more cells than the header has names")
            yield number, {field: cell for field, cell in zip(names, cells, strict=False) if field and cell}


def _workbook_rows(name: str, file: Path, settings: Collect) -> Iterator[tuple[str, Row]]:
    """Every sheet is a table."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as parts:
            if sum(each.file_size for each in parts.infolist()) > settings.max_library_bytes:
                raise SourceError(f"{name} unpacks to over {settings.max_library_bytes:,} bytes. Save it as CSV")
            for part in parts.namelist():
                if part.startswith("xl/worksheets/"):
                    _refuse_far_cells(name, parts.read(part))
    try:
        with CalamineWorkbook.from_path(file) as workbook:
            sheets = {each: workbook.get_sheet_by_name(each).to_python(False) for each in workbook.sheet_names}
    except CalamineError as error:
        raise SourceError(f"cannot read {name} as a workbook: {error}") from None
    for sheet, values in sheets.items():
        table = ((number, list(map(_as_typed, row))) for number, row in enumerate(values, 1))
        for number, row in _table_rows(
            f"{name}, sheet {sheet}", (each for each in table if any(map(str.strip, each[1])))
        ):
            yield f"{sheet}/{number}", row


def _refuse_far_cells(name: str, sheet: bytes) -> None:
    """calamine makes room for every cell up to the farthest, so one stray value can ask for 500 GB."""
    rows = columns = 0
    for cell in _FILLED_CELL.finditer(sheet):
        column = reduce(lambda number, letter: 26 * number + letter - ord("@"), cell[1], 0)
        if (rows := max(rows, int(cell[2]))) * (columns := max(columns, column)) > _MOST_CELLS:
            raise SourceError(
                f"{name} has a value in {(cell[1] + cell[2]).decode()}, so its sheet spans over {_MOST_CELLS:,} cells, "
                "which is the limit. Delete any stray cell, or save it as CSV"
            )


def _as_typed(value: object) -> str:
    """A workbook keeps every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
