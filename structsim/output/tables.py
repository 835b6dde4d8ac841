"""Tables as CSV files that a spreadsheet can open safely."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from structsim.output.files import replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")  # the start of a text that a spreadsheet would run


def csv_bytes(table: "pd.DataFrame") -> bytes:
    """A quote in front keeps a spreadsheet from running a name, in a cell or in a heading."""
    safe = table.rename(columns=_as_text)
    texts = safe.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns
    safe[texts] = safe[texts].map(_as_text)
    return str(safe.to_csv(index=False)).encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def write_table(table: "pd.DataFrame", path: Path | None) -> str | None:
    """A table as CSV, to a file or as text."""
    content = csv_bytes(table.reset_index(drop=table.index.name is None))
    if path is None:
        return content.decode("utf-8-sig")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return None


def _as_text(cell: object) -> object:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell
