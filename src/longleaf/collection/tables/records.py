"""Tables kept as JSON: a list of objects, an object a line, or Label Studio's tasks."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from longleaf.collection.tables.cells import cell_text
from longleaf.collection.tables.size import check_objects
from longleaf.errors import InputError
from longleaf.files import read_text

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
_MOST_MB = 500


def record_rows(path: Path) -> list[list[str]]:
    """The header, and then a row for each object."""
    check_objects(path, most_mb=_MOST_MB)
    text = read_text(path, most_mb=_MOST_MB).strip()
    try:
        objects = json.loads(text) if text.startswith("[") else [json.loads(s) for s in text.split("\n") if s.strip()]
        records = [record for item in objects for record in _records(item)]
        header = list(dict.fromkeys(key for record in records for key in record))
        return [header, *([_text(record.get(key)) for key in header] for record in records)]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a table: in JSON, that is a list with an object for each photo.") from error


def _records(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not item.keys() >= {"data", "annotations"}:
        yield item
        return
    # A task's `predictions` are a model's, and a cancelled annotation is a skip.
    annotations = [annotation for annotation in item["annotations"] if not annotation.get("was_cancelled")]
    for annotation in annotations or [{}]:
        results = [result for result in annotation.get("result", ()) if result.get("type") == "choices"]
        chosen = {result.get("from_name", "choice"): result.get("value") for result in results}
        yield {**item["data"], "annotation_id": annotation.get("id"), **chosen}


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else cell_text(value)
