"""Answers as rows, and rows as CSV, JSON Lines, a workbook, GeoJSON or a PlantCLEF run file."""

from longleaf.inference.output.formats import output_format, write_stream
from longleaf.inference.output.layout import Layout
from longleaf.inference.output.run_file import MOST_RANKS

__all__ = ["MOST_RANKS", "Layout", "output_format", "write_stream"]
