"""Answers as points on a map (RFC 7946)."""

import json
from collections.abc import Iterable
from typing import TextIO

from longleaf.collection.tables.cells import joined_names
from longleaf.inference.output.layout import Row


def write_geojson(stream: TextIO, header: list[str], rows: Iterable[Row]) -> None:
    """A photo with no `latitude` and `longitude` has no geometry, so it shows in the layer's table alone."""
    stream.write('{"type": "FeatureCollection", "features": [')
    for number, row in enumerate(rows):
        cells = (joined_names(cell) if isinstance(cell, list) else cell for cell in row)  # a shapefile holds no list
        properties = dict(zip(header, cells, strict=True))
        position = [properties["longitude"], properties["latitude"]]
        point = None if None in position else {"type": "Point", "coordinates": position}
        feature = json.dumps({"type": "Feature", "geometry": point, "properties": properties}, ensure_ascii=False)
        stream.write(f",\n{feature}" if number else f"\n{feature}")
    stream.write("\n]}\n")
