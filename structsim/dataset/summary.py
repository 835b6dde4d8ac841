"""A dataset's answers as tables for people."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.output.files import replacing

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def write_table(data: Dataset, path: Path | None) -> str | None:
    """The table of runs as CSV, to a file or as text. A quote in front keeps a spreadsheet from running a name."""
    table = data.table()
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    table[texts] = table[texts].replace(_FORMULA, "'", regex=True)
    if path is None:
        return str(table.to_csv())
    with replacing(path) as scratch:
        table.to_csv(scratch, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8
    return None


def verification_table(checks: Sequence[dict[str, Any]]) -> list[Sequence[str]]:
    """With its headings."""
    columns = {"acceleration": ".4%", "roof_displacement": ".4%", "peak_drift": ".4%", "residual_drift": ".1e"}
    rows: list[Sequence[str]] = [("against OpenSees", *(name.replace("_", " ") for name in columns), "yielded")]
    for check in checks:
        who = ", ".join([check["scenario"], *map(str, check["swept"].values()), f"run {check['number']}"])
        cells = (format(check[name], style) if name in check else "" for name, style in columns.items())
        yielded = f"{check['yielded']} / {check['yielded_in_opensees']}" if "yielded" in check else ""
        rows.append((who if check["status"] == OK else f"{who}: in OpenSees, {check['status']}", *cells, yielded))
    return rows
