"""What each command prints when it is done."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from longleaf.errors import counted, listed
from longleaf.storage.files import shell_words

if TYPE_CHECKING:
    from longleaf import Run
    from longleaf.survey.tally import Tally
    from longleaf.workflows.find import Search

Lines = Iterator[str]
_MOST_ROWS = 40  # of a plan
_MOST_CLASSES = 20  # in a tally of answers
_MATCHES_SHOWN = 5
_MOST_NAMES = 4


def show(result: Mapping[str, Any], as_json: bool, lines: Lines, *, aside: bool = False) -> None:
    """Print the result as JSON, or else its lines. `aside` uses standard error, when the answers take the output."""
    from longleaf.progress import printable

    text = json.dumps(result) if as_json else printable("\n".join(lines))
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
    yield from _scores(metrics)
    yield "Top-1 {top1:.1%}, top-3 {top3:.1%}, top-5 {top5:.1%}, mean reciprocal rank {mrr:.3f}.".format(**metrics)
    if must_find := metrics.get("must_find"):
        yield from _must_find(must_find, metrics["unit"])
    if against := metrics.get("against"):
        yield f"Against the other model, whose macro-F1 is {against['scores']['macro_f1']:.1%}, in points:"
        titles = {"macro_f1": "Macro-F1", "accuracy": "Accuracy", "few_f1": "Few-photo F1"}
        yield from _columns((titles[name], _difference(gap)) for name, gap in against["differences"].items())
    if seen := metrics["left_out_as_seen"]:
        who = "either model" if against else "the model"
        yield f"Left out {counted(seen, 'photo')} that {who} learned from, or their copies and relatives."
    if unknown := metrics["unknown_labels"]:
        yield f"Left out {counted(sum(unknown.values()), 'photo')} with unknown labels: {listed(unknown)}."
    if metrics["skipped"]:
        yield f"Reasons for not scoring: {listed(dict.fromkeys(row['reason'] for row in metrics['skipped']))}."
    if out:
        yield f"Report: {_written(metrics.get('kept_as'), out / 'report.html' if out.is_dir() else out)}"


def _must_find(scores: Mapping[str, Any], unit: str) -> Lines:
    if scores["support"]:
        low, high = scores["found_interval"]
        yield (
            f"Must find: flagged {scores['found']:.1%} ({low:.1%} to {high:.1%}) of {counted(scores['support'], unit)} "
            f"of those classes, and missed {scores['missed']:,}. The aim was {100 * scores['wanted_recall']:g}%."
        )
    else:
        yield f"Must find: not measured, for want of a new {unit} of those classes."
    if scores["cleared"] is not None:
        yield "A person must look at {flagged:.1%} of all. Of the other classes, {cleared:.1%} are cleared.".format(
            **scores
        )
    if scores["note"]:
        yield scores["note"]


def _scores(metrics: Mapping[str, Any]) -> Lines:
    if not metrics["support"]:
        yield f"Not measured: {(metrics.get('why_unmeasured') or 'no photo could be held out').rstrip('.')}."
        return
    yield f"On {counted(metrics['support'], 'unseen ' + metrics.get('unit', 'photo'))}, with 95% intervals:"
    for title, key in (("Macro-F1", "macro_f1"), ("Accuracy", "accuracy")):
        low, high = metrics[f"{key}_interval"]
        yield f"  {title}  {metrics[key]:.1%}  ({low:.1%} to {high:.1%})"
    for rank, row in metrics["ranks"].items():
        yield f"  The {rank} is right for {row['accuracy']:.1%}."
    if metrics.get("scored_on") == "cross-validation":
        yield "Each was named by a fit that left it and its relatives out. The saved model has learned from them all."
    yield from _trust(metrics)
    yield from _verdict(metrics["per_class"])


def _trust(metrics: Mapping[str, Any]) -> Lines:
    if trust := metrics["trust"]:
        if ok := trust["statuses"].get("ok"):
            yield f"{ok['share']:.0%} of answers are ok, and {ok['accuracy']:.1%} of those are right."
        yield f"The candidates hold the truth for {trust['coverage']:.1%}. {trust['note']}".rstrip()
    if metrics["strangers_ok"] is not None:
        passing = max(metrics["strangers_ok"], 0.01)  # none of a few strangers does not mean never
        yield f"Of the photos of a species that it never learned, about {passing:.0%} would pass as ok."


def _verdict(per_class: Mapping[str, Any]) -> Lines:
    from longleaf.evaluation.class_verdicts import advise

    advice = advise(per_class)
    if advice.reliable:
        yield f"Rely on {counted(len(advice.reliable), 'class')}: {listed(advice.reliable, _MOST_NAMES)}."
    if advice.unreliable:
        yield f"Do not rely on {counted(len(advice.unreliable), 'class')}: {listed(advice.unreliable, _MOST_NAMES)}."
    if advice.to_photograph:
        undecided = f"{counted(len(advice.undecided), 'class')} cannot be judged yet. " if advice.undecided else ""
        yield f"{undecided}Photograph next: {listed(advice.to_photograph[:_MOST_NAMES])}."


def predicted(tally: "Tally", out: Path | None, counts: Path | None, sort_into: Path | None) -> Lines:
    photos, kept_as = counted(tally["photos"], "photo"), tally.get("kept_as")
    yield f"Wrote answers for {photos} to {_written(kept_as, out)}." if out else f"Answered {photos}."
    rows = [(name, row["ok"], row["unsure"]) for name, row in tally["per_class"].items()]
    if len(rest := rows[_MOST_CLASSES:]) > 1:
        rows[_MOST_CLASSES:] = [(f"({len(rest):,} more)", sum(row[1] for row in rest), sum(row[2] for row in rest))]
    if rows:
        yield from _columns(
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
    if sort_into:
        yield f"Copied {counted(tally['copied'], 'photo')} into {sort_into}."
    yield from tally["remarks"]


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
    if result["classes"] > 1:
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
    yield from _columns((finding, f"{count:,}") for finding, count in result["findings"].items())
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
    yield from _columns(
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
        against = _difference(arm["against_first"]["macro_f1"]) if "against_first" in arm else ""
        rows.append((name, f"{arm['macro_f1']:.1%}", f"{arm['photos_seen']:,.0f}", against))
    yield from summary["remarks"]
    yield f"Means of {counted(len(summary['trials']), 'trial')}:"
    yield from _columns(rows)
    if off := summary["turned_off"]:
        settings = ", ".join(f"{name}={str(value).lower()}" for name, value in off.items())
        yield f"Turned off the corrections for imbalance that would hide the differences: {settings}."
    yield f"Report: {_written(summary.get('kept_as'), out / 'report.html')}"


def _difference(gap: Mapping[str, Any]) -> str:
    points, low, high = (100 * value for value in (gap["difference"], *gap["interval"]))
    return f"{points:+.1f} ({low:+.1f} to {high:+.1f}) {gap['verdict']:<6}"


def _written(kept_as: dict[str, str] | None, path: Path) -> Path:
    """Where the output that was meant for `path` really is."""
    return Path((kept_as or {}).get(path.name, path))


def _columns(rows: Iterable[Sequence[str]]) -> Lines:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
