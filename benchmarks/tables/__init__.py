"""The tables of cells, by the names that the command takes."""

from . import after_import, drawn, everyday, specialist

TABLES = {
    "drawn": drawn.CELLS,
    "everyday": everyday.CELLS,
    "specialist": specialist.CELLS,
    "sklearn": after_import.SKLEARN_CELLS,
    "scipy": after_import.SCIPY_CELLS,
}
