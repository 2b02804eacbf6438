"""Summaries as text for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_MAX_NAMED = 20


def table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The first row is the header. Columns of numbers align right."""
    rows = list(rows)
    cells = [[f"{x:,}" if isinstance(x, int) else str(x) for x in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(x, int) for x in column) for column in zip(*rows, strict=True)]
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        yield "  ".join(x.rjust(w) if right else x.ljust(w) for x, w, right in columns).rstrip()


def some(names: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def megabytes(size_bytes: int | None) -> str:
    return "-" if size_bytes is None else f"{size_bytes / 1e6:,.1f} MB"


def printable(lines: Iterable[str]) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in x) for x in lines)


def describe(summary: dict[str, Any]) -> str:
    return printable(_lines(summary))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    place = summary.get("store", "Dry run, nothing decoded or written")
    dataset = " ".join(filter(None, [summary["dataset"], summary["edition"]]))
    yield f"{place}: {dataset}, fingerprint {summary['fingerprint']}"
    for name, labels in summary["label_sets"].items():
        yield from _label_lines(labels, f" ({name})" if len(summary["label_sets"]) > 1 else "")
    counts = summary["splits"] | {"all clips": summary["clips"]}
    yield ""
    yield from table([["split", *summary["clips"]]] + [[k, *v.values()] for k, v in counts.items()])
    if summary["streams"]:
        yield ""
        yield from table(_stream_rows(summary["streams"]))
    failures = summary["failures"]
    if failures:
        yield from ("", "Failed:")
        for each in failures[:_MAX_NAMED]:
            yield f"  {each['source'] or each['id']} ({each['stream']}): {each['error']}"
        if len(failures) > _MAX_NAMED:
            yield f"  and {len(failures) - _MAX_NAMED:,} more; `vidpipe info --json` lists all"
    if summary["notes"]:
        yield from ("", *summary["notes"])


def _label_lines(labels: dict[str, Any], suffix: str) -> Iterator[str]:
    classes, pairs, never = labels["classes"], labels["mirrored_pairs"], labels["never_flipped"]
    yield f"{len(classes):,} class{'es' * (len(classes) != 1)}{suffix}: {some(classes, 6)}"
    if labels["multi_label"]:
        yield "Clips have several labels."
    if pairs:
        yield f"Mirrored pairs, which a flip swaps: {some([' <-> '.join(x) for x in pairs])}"
    if never:
        yield f"Never flipped, until --mirror-pairs says what a flip makes of them: {some(never)}"


def _stream_rows(streams: dict[str, Any]) -> Iterator[list[object]]:
    yield ["stream", "kind", "from", "method", "state", "ok", "failed", "size"]
    for name, each in streams.items():
        counts = ["-" if each[key] is None else each[key] for key in ("ok", "failed")]
        origin = [each["parent"] or "source", each["recipe"]["method"]]
        yield [name, each["kind"], *origin, each["state"], *counts, megabytes(each["size_bytes"])]


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def describe_estimate(summary: dict[str, Any]) -> str:
    total = summary["estimate"]
    if not total["streams"]:
        return "Dry run: everything is up to date."
    rows: list[list[object]] = [["stream", "clips to make", "time", "disk"]]
    for name, each in total["streams"].items():
        rows.append([name, each["clips"], duration(each["seconds"]), megabytes(each["size_bytes"])])
    workers = f"{total['workers']:,} worker{'s' * (total['workers'] != 1)}"
    lines = [
        "Dry run, nothing written. Estimated from a few clips, at this machine's speed:",
        *table(rows),
        f"About {duration(total['seconds'])} on {workers}, and {megabytes(total['size_bytes'])}.",
    ]
    if total["fits"] is not None:
        verdict = "It fits" if total["fits"] else "It will not fit"
        lines.append(f"{verdict}: the disk has {megabytes(total['free_bytes'])} free.")
    return printable(lines)


def describe_verification(report: dict[str, Any]) -> str:
    count = report["problems"]
    verdict = f"{count:,} problem{'s' * (count != 1)}" if count else "no problems"
    checked = f"{', '.join(report['streams'])} ({megabytes(report['size_bytes'])})"
    lines = [f"{report['store']}: {verdict} in {checked}"]
    for key in ("repaired", "findings"):
        for each in report[key][:_MAX_NAMED]:
            word = "leftover" if each["check"] == "leftover" else "problem"
            clips = f"; clips hit: {some(each['clips'], 3)}" if each["clips"] else ""
            word = "repaired" if key == "repaired" else word
            lines.append(f"{word:>9}: {each['path']}: {each['message']}{clips}")
        if len(report[key]) > _MAX_NAMED:
            lines.append(f"  and {len(report[key]) - _MAX_NAMED:,} more; --json lists all")
    return printable([*lines, *report["notes"]])


def describe_audit(report: dict[str, Any]) -> str:
    lines = [f"{report['store']}: {report['problems']} problem{'s' * (report['problems'] != 1)}"]
    for each in sorted(report["findings"], key=lambda each: each["level"] != "problem"):
        lines.append(f"{each['level']:>7}: {each['message']}")
        lines += [f"         {some(each['clips'], 4)}"] if each["clips"] else []
    rows: list[list[object]] = [["clips per class", "fewest", "median", "most"]]
    for split, counts in report["class_counts"].items():
        ordered = sorted(counts) or [0]
        rows.append([split, ordered[0], ordered[len(ordered) // 2], ordered[-1]])
    return printable([*lines, "", *table(rows)])


def describe_diff(report: dict[str, Any]) -> str:
    verdict = "the same" if report["same"] else "different"
    lines = [f"{report['first']} and {report['second']} are {verdict}."]
    lines.append(f"{report['usable_in_both']:,} clips are usable in both.")
    if not report["same_classes"]:
        lines.append("Their classes, class numbers or mirrored pairs differ.")
    if not report["same_recipe"]:
        lines.append("They were ingested with different options, so content is not compared.")
    for name, ids in report["differences"].items():
        lines += [f"{name.replace('_', ' ')} ({len(ids):,}): {some(ids, 6)}"] if ids else []
    return printable(lines)


_METRIC_NAMES = {
    "top1": "top-1 over clips",
    "top5": "top-5 over clips",
    "mean_class_accuracy": "top-1 over classes",
    "mean_average_precision": "mean average precision",
    "precision": "precision",
    "recall": "recall",
}


def describe_results(report: dict[str, Any]) -> str:
    lines = [line for result in report.get("splits", [report]) for line in _result_lines(result)]
    if "mean" in report:
        lines.append(f"Mean over {len(report['splits'])} splits: {_metrics(report['mean'])}")
    elif (report["split"] or "").startswith("split"):
        lines.append("This is one split. For the usual mean, give the scores of all three.")
    return printable(lines)


def _result_lines(result: dict[str, Any]) -> Iterator[str]:
    counts = ["listed", "scored", "unavailable"] + ["unlabelled"] * bool(result["unlabelled"])
    yield (
        f"{result['split'] or 'all clips'} (fingerprint {result['fingerprint']}): "
        + ", ".join(f"{result[name]:,} {name}" for name in counts)
        + f"; {result['scores']} of {result['views']} view{'s' * (result['views'] != 1)}"
    )
    for name, metrics in result["label_sets"].items():
        yield f"  {name}: {_metrics(metrics)}"
        for subset, each in metrics.items():
            if isinstance(each, dict):
                yield f"    {subset} ({each['clips']:,} clips): {_metrics(each)}"


def _metrics(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{text} {values[key]:.2%}" for key, text in _METRIC_NAMES.items() if key in values
    )
