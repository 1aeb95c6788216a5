"""What each command prints when it is done."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from longleaf.errors import aligned, counted, in_points, listed
from longleaf.storage.files import shell_words

if TYPE_CHECKING:
    from longleaf import Run
    from longleaf.survey.tally import Tally
    from longleaf.workflows.find import Search

Lines = Iterator[str]
_MOST_ROWS = 40  # of a plan
_MOST_CLASSES = 20  # in a tally of answers
_MATCHES_SHOWN = 5


def show(result: Mapping[str, Any], as_json: bool, lines: Lines, *, aside: bool = False) -> None:
    """Print the result as JSON, or else its lines. `aside` uses standard error, when the answers take the output."""
    from longleaf.progress import printable

    text = json.dumps(result) if as_json else printable("\n".join(lines))
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(text, file=sys.stderr if aside else sys.stdout, flush=True)


def trained(run: "Run") -> Lines:
    metrics = run.metrics
    yield from metrics["remarks"]
    yield from _scores(metrics)
    if dropped := len(metrics["skipped"]):
        yield f"Skipped {counted(dropped, 'file')}; the report says why."
    yield f"Report: {_written(run.kept_as, run.folder / 'report.html')}"
    yield f"Next:   longleaf predict {shell_words(Path(run))} PHOTOS --out answers.csv"


def demonstrated(run: "Run") -> Lines:
    yield "This model learned from drawn leaves, not from photos."
    yield from _scores(run.metrics)
    yield f"Report:  {_written(run.kept_as, run.folder / 'report.html')}"
    yield f"Answers: {_written(run.kept_as, run.folder / 'answers.csv')}, for the leaves in {run.folder / 'new-leaves'}"
    yield "Next:    longleaf train PHOTOS --out run    (PHOTOS has a subfolder for each class)"


def evaluated(metrics: Mapping[str, Any], out: Path | None) -> Lines:
    from longleaf.report.opening import opening

    yield from (f"{statement.headline} {statement.detail}" for statement in opening(metrics))
    yield from _scores(metrics)
    if seen := metrics["left_out_as_seen"]:
        who = "either model" if "against" in metrics else "the model"
        yield f"Left out {counted(seen, 'photo')} that {who} learned from, or their copies and relatives."
    if (unknown := metrics["unknown_labels"]) and "untrained" not in metrics:
        yield f"Left out {counted(sum(unknown.values()), 'photo')} with unknown labels: {listed(unknown)}."
    if metrics["skipped"]:
        yield f"Reasons for not scoring: {listed(dict.fromkeys(row['reason'] for row in metrics['skipped']))}."
    if out:
        yield f"Report: {_written(metrics.get('kept_as'), out / 'report.html' if out.is_dir() else out)}"


def _scores(metrics: Mapping[str, Any]) -> Lines:
    from longleaf.kinds.registry import SCORED_AS  # which needs PyTorch, as `plan` does not

    if metrics["support"]:
        yield from SCORED_AS[metrics["kind"]].summary(metrics)
    else:
        yield f"Not measured: {(metrics.get('why_unmeasured') or 'no photo could be held out').rstrip('.')}."


def predicted(
    tally: "Tally", out: Path | None, counts: Path | None, sort_into: Path | None, maps: Path | None
) -> Lines:
    photos, kept_as = counted(tally["photos"], tally.get("unit", "photo")), tally.get("kept_as")
    yield f"Wrote answers for {photos} to {_written(kept_as, out)}." if out else f"Answered {photos}."
    rows = [(name, row["ok"], row["unsure"]) for name, row in tally["per_class"].items()]
    if len(rest := rows[_MOST_CLASSES:]) > 1:
        rows[_MOST_CLASSES:] = [(f"({len(rest):,} more)", sum(row[1] for row in rest), sum(row[2] for row in rest))]
    if covers := sorted(tally.get("mean_cover", {}).items(), key=lambda pair: -pair[1])[:_MOST_CLASSES]:
        yield from aligned([("Class", "Mean cover"), *((name, f"{cover:.1f}%") for name, cover in covers)])
    elif rows:
        yield from aligned(
            [("Class", "ok", "unsure"), *((name, f"{ok:,}", f"{unsure:,}") for name, ok, unsure in rows)]
        )
    statuses = (f"{count:,} {name}" for name in ("ok", "unsure", "unknown", "unreadable") if (count := tally.get(name)))
    yield f"Status: {', '.join(statuses)}."
    if "checked" in tally:
        yield f"Those are the model's answers. A person checked {tally['checked']:,}, and --counts follows their names."
    if "flagged" in tally:
        share = tally["flagged"] / tally["photos"]
        yield f"Flagged {tally['flagged']:,} of {photos} ({share:.0%}) for a person to look at."
    if counts:
        yield f"Wrote the counts to {_written(kept_as, counts)}."
        yield "They count answers, mistakes and all. For how common each class really is, use longleaf estimate."
    if maps:
        yield f"Wrote a map of each {'GeoTIFF' if 'unit' in tally else 'photo'}, and legend.csv, into {maps}."
    if sort_into:
        yield f"Copied {counted(tally['copied'], 'photo')} into {sort_into}."
    yield from tally["remarks"]


def estimated(rows: Sequence[Mapping[str, Any]], given: Mapping[str, Any], kept_as: dict[str, str]) -> Lines:
    def with_interval(value: float | None, low: float | None, high: float | None) -> str:
        return "" if value is None else f"{value:.3g}" + ("" if low is None else f" ({low:.3g} to {high:.3g})")

    keys, has_control = list(rows[0]).index("estimate"), "control" in given
    lines = [["", "Estimate (95% interval)", *[f"Less {given.get('control')}"] * has_control]]
    for cells in (list(row.values()) for row in rows[:_MOST_ROWS]):
        name = ", ".join(filter(None, cells[:keys]))
        lines.append([name, with_interval(*cells[keys : keys + 3]), *[with_interval(*cells[-3:])] * has_control])
    yield from aligned(lines)
    yield f"Wrote {counted(len(rows), 'estimate')} to {_written(kept_as, given['out'])}."
    yield from [f"Report: {given.get('report')}"] * ("report" in given)


def drawn(rows: Sequence[Mapping[str, Any]], given: Mapping[str, Any], kept_as: dict[str, str]) -> Lines:
    file = _written(kept_as, given["out"])
    yield f"Drew {counted(rows[-1]['drawn'], 'plant')} into {file}. Fill in each label from the top, and skip none."
    yield "Write none for a photo that shows none of several names. Then estimate again, with --checks and that file."
    yield f"Next:   longleaf review {shell_words(file, '--labels', file, '--run', given['model'])}"


def searched(search: "Search", out: Path) -> Lines:
    matches, photos = search["matches"], counted(search["photos"], "photo")
    yield f"Wrote {len(matches):,} of {photos} to {_written(search.get('kept_as'), out)}, the best first."
    yield from (f"  {match['score']:6.3f}  {match['path']}" for match in matches[:_MATCHES_SHOWN])
    if search["unreadable"]:
        yield f"Could not read {counted(search['unreadable'], 'file')}."
    if matches:
        yield "Some photo comes first even if none shows the plant, so look at them."


def exported(result: Mapping[str, Any]) -> Lines:
    written = result.get("folder") or result["file"]
    yield f"Wrote {written} ({result['bytes'] / 1e6:,.0f} MB), for {counted(result['classes'], 'class')}."
    if "folder" in result:
        yield "Upload the whole folder to an HTTPS host, and open its address once on the phone."
    else:
        yield "Its input is one RGB photo as uint8, height by width by 3; its first output is the probabilities."


def reviewing(url: str) -> Lines:
    yield f"Open {url}"
    if "token=" in url:
        yield "Anyone with this link can see the photos and name them, and the connection is not encrypted."
    yield "Each decision is saved at once. Ctrl-C stops the review."


def reviewed(result: Mapping[str, Any]) -> Lines:
    yield f"{result['labels']} names {counted(result['named'], 'photo')}."
    yield from (f"Next:   {command}" for command in result["next"])


def served(url: str) -> Lines:
    yield f"Open {url}"
    if "token=" in url:
        yield "Anyone with this link can use the model, and the connection is not encrypted."
    else:
        yield "Only this computer can reach it. For a phone on your network, add --host 0.0.0.0."
    yield "Ctrl-C stops the server."


def explained(rows: Sequence[Mapping[str, object]], out: Path) -> Lines:
    drawn = sum(row["status"] == "ok" for row in rows)
    yield f"Wrote {counted(drawn, 'picture')} to {out}, with a table that names the class of each."
    if drawn < len(rows):
        yield f"Could not read {counted(len(rows) - drawn, 'file')}."


def audited(result: Mapping[str, Any], out: Path) -> Lines:
    yield from result["remarks"]
    yield f"Checked {counted(result['photos'], 'photo')}; clean.csv keeps {result['kept']:,}."
    yield from aligned((finding, f"{count:,}") for finding, count in result["findings"].items())
    if "conflict" in result["findings"]:
        yield "Some photos stand under several classes. The report shows them, and how to keep the right label."
    yield f"Report: {_written(result.get('kept_as'), out / 'report.html')}"
    yield f"Next:   longleaf train {shell_words(_written(result.get('kept_as'), out / 'clean.csv'))} --out run"


def planned(plan: Mapping[str, Any]) -> Lines:
    sizes, seen = plan["photos_per_class"], plan["seen_per_class"]
    yield f"{plan['strategy']} for {counted(plan['epochs'], 'epoch')}, on {counted(plan['classes'], 'class')}:"
    rows = [
        (name, f"{sizes[name]:,}", f"{seen[name]:,}", f"{seen[name] / sizes[name]:.1f}")
        for name in sorted(sizes, key=sizes.get)
    ]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [(f"({len(rows) - _MOST_ROWS:,} more)", "", "", "")]
    yield from aligned(
        [
            ("Class", "Training photos", "Seen", "Times each"),
            *rows,
            ("All", f"{plan['photos']:,}", f"{plan['photos_seen']:,}", f"{plan['photos_seen'] / plan['photos']:.1f}"),
            ("Balance error", f"{plan['balance_error']:.4f}", f"{plan['seen_balance_error']:.4f}", ""),
            ("Relative entropy", f"{plan['relative_entropy']:.4f}", f"{plan['seen_relative_entropy']:.4f}", ""),
        ]
    )
    if folds := plan.get("fold_sizes"):
        yield f"{counted(len(folds), 'fold')}, {counted(plan['periods'], 'period')}, {counted(plan['passes'], 'pass')}."
        yield f"Fold sizes: {', '.join(map(str, folds[:_MOST_ROWS]))}{', ...' * (len(folds) > _MOST_ROWS)}"
    yield from plan["remarks"]


def compared(summary: Mapping[str, Any], out: Path) -> Lines:
    rows = [("Arm", "Macro-F1", "Photos seen", "Against the first, in points (95% interval)")]
    for name, arm in summary["arms"].items():
        against = in_points(arm["against_first"]["macro_f1"]) if "against_first" in arm else ""
        rows.append((name, f"{arm['macro_f1']:.1%}", f"{arm['photos_seen']:,.0f}", against))
    yield from summary["remarks"]
    yield f"Means of {counted(len(summary['trials']), 'trial')}:"
    yield from aligned(rows)
    if off := summary["turned_off"]:
        settings = ", ".join(f"{name}={str(value).lower()}" for name, value in off.items())
        yield f"Turned off the corrections for imbalance that would hide the differences: {settings}."
    yield f"Report: {_written(summary.get('kept_as'), out / 'report.html')}"


def _written(kept_as: dict[str, str] | None, path: Path) -> Path:
    """Where the output that was meant for `path` really is."""
    return Path((kept_as or {}).get(path.name, path))
