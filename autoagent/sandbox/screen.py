"""What a terminal would show once a program has printed all that it prints."""

import re

_CONTROL = re.compile(
    r"\x1b\[([0-?]*)[ -/]*([@-~])"  # The cursor, erasing, colours.
    r"|\x1b[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles and links.
    r"|\x1b[ -/]*[0-~]|[\r\n\b\x07]"
)
_COLOURS = re.compile(r"\x1b\[[0-9;:]*m")
_FARTHEST_COLUMN = 500


def final_screen(printed: str) -> str:
    """With endless width and scrollback, so that only what was overwritten or erased is lost."""
    printed = _COLOURS.sub("", printed).replace("\r\n", "\n")
    if not any(character in printed for character in "\x1b\r\b\x07"):
        return printed
    screen, start = _Screen(), 0
    for found in _CONTROL.finditer(printed):
        screen.write(printed[start : found.start()])
        screen.control(found[2] or found[0], found[1] or "")
        start = found.end()
    screen.write(printed[start:])
    return screen.text()


class _Screen:
    def __init__(self) -> None:
        self._lines: list[list[str]] = [[]]
        self._row = self._column = self._top = 0
        self._saved = (0, 0)

    def write(self, text: str) -> None:
        if text:
            line = self._lines[self._row]
            line += " " * (self._column - len(line))
            line[self._column : self._column + len(text)] = text
            self._column += len(text)

    def control(self, code: str, parameters: str) -> None:
        first, second, *_ = [*(int(n[:4] or 0) for n in re.split(r"\D", parameters)), 0]
        count, row, column = max(first, 1), self._row, self._column
        match code:
            case "\n":
                if row + 1 == len(self._lines):
                    self._lines.append([])
                row, column = row + 1, 0
            case "\r":
                column = 0
            case "\b" | "D":
                column -= count
            case "C":
                column = max(column, min(column + count, _FARTHEST_COLUMN))
            case "G":
                column = min(count, _FARTHEST_COLUMN) - 1
            case "A" | "F":
                row, column = row - count, column if code == "A" else 0
            case "B" | "E":
                row, column = row + count, column if code == "B" else 0
            case "H" | "f":
                row, column = self._top + count - 1, min(second, _FARTHEST_COLUMN) - 1
            case "s" | "\x1b7":
                self._saved = (row, column)
            case "u" | "\x1b8":
                row, column = self._saved
            case "K" if first == 1:
                self._lines[row][:column] = " " * min(column, len(self._lines[row]))
            case "K":
                del self._lines[row][0 if first else column :]
            case "J" if not first:
                del self._lines[row][column:], self._lines[row + 1 :]
            case "J" | "\x1bc":  # What a cleared screen held is still in the scrollback.
                self._lines += [[]] if self._lines[-1] else []
                self._top = row = len(self._lines) - 1
                column = 0
        self._row, self._column = min(max(row, self._top), len(self._lines) - 1), max(column, 0)

    def text(self) -> str:
        return "\n".join("".join(line) for line in self._lines)
