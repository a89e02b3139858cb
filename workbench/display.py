"""Results that show themselves as tables, in a terminal and in a notebook."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    limit: int = 40

    def _cells(self) -> list[list[str]]:
        return [[_format(cell) for cell in row] for row in self.rows[: self.limit]]

    def _more(self) -> str:
        hidden = len(self.rows) - self.limit
        return f"and {hidden:,} more (--json lists all)" if hidden > 0 else ""

    def as_text(self) -> str:
        rows = [row for row in (list(self.header), *self._cells()) if row]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n  ".join(filter(None, [self.title, *lines, self._more()]))

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f'<{tag} dir="auto">{html.escape(cell)}</{tag}>' for cell in cells) + "</tr>"

        body = row(self.header, "th") + "".join(row(cells, "td") for cells in self._cells())
        return f"<p><b>{html.escape(self.title)}</b></p><table>{body}</table>{self._more()}"


def _format(cell: object) -> str:
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)


class Displayable:
    def tables(self) -> Iterable[Table]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables())

    def _repr_html_(self) -> str:
        return "".join(table.as_html() for table in self.tables())
