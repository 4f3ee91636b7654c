"""Checks a records folder with TensorFlow Data Validation. Exits with 1 on anomalies and 2 on errors.

Only TFDV, its Beam and the standard library are imported, so this runs without tfpointseg.
"""

import argparse
import contextlib
import glob
import html
import io
import json
import logging
import math
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
logging.disable(logging.WARNING)

# TFDV and the cloud libraries that it loads print notices on import.
with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
    import tensorflow_data_validation as tfdv
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

# Tiles count by the space that they fill, so that slivers at a survey's edge have little say.
WEIGHT = "core_voxels"
# A level is familiar within this many half-octaves of one that has at least this share of the reference.
LEVEL_TOLERANCE, LEAST_LEVEL_SHARE = 2, 0.02
LEAST_FAMILIAR_SHARE = 0.7
LARGEST_CLASS_SHIFT = 0.5
LARGEST_DIVERGENCE = 0.7
# How many times higher or lower a mean level may be. Val may be a single site, so it gets more room.
LARGEST_SKEW, LARGEST_DRIFT = 3, 2
LEVELS = ("level", "density_level")
MUST_VARY = ("intensity", "red", "green", "blue")
# These follow the vegetation far more than the scanner.
NOT_COMPARED = ("return_number", "number_of_returns")

MEANINGS = {
    "class": "class {} is missing",
    "varies": "{} is dead: it holds one value throughout some tiles",
    "level": "{} has another range",
    "quantiles": "{} is distributed differently",
    "density_level": "the point density differs",
    "class_mix": "the classes have other shares",
}


class Finding(NamedTuple):
    check: str
    meaning: str
    detail: str


class Check(NamedTuple):
    """Statistics beside their reference, with TFDV's verdict."""

    name: str
    statistics: Any
    reference: Any
    anomalies: Any
    largest_ratio: float


@dataclass
class Build:
    """A records folder, with TFDV's statistics of each split."""

    classes: list[str]
    features: list[str]
    statistics: dict[str, Any]


def fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def read_manifest(folder: str) -> dict[str, Any]:
    try:
        with FileSystems.open(FileSystems.join(folder, "manifest.json")) as file:
            manifest = json.load(file)
        shards = [name for split in manifest["splits"].values() for name in split["shards"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        fail(f"{folder}: holds no finished records ({error}). Make them with `tfpointseg build`.")
    for name in shards:
        if not FileSystems.exists(FileSystems.join(folder, name)):
            fail(f"{folder}: lacks {name}. Build the records again.")
    return manifest


def measure(folder: str, manifest: dict[str, Any]) -> Build:
    build = Build(list(manifest["spec"]["classes"]), manifest["spec"]["features"], {})
    summaries = [WEIGHT, "core_points", "density", "density_level", "class_mix"]
    summaries += [f"class/{name}" for name in build.classes]
    summaries += [f"{kind}/{name}" for name in build.features for kind in ("quantiles", "level", "varies")]
    options = tfdv.StatsOptions(feature_allowlist=summaries, weight_feature=WEIGHT, desired_batch_size=32)
    for split, listed in manifest["splits"].items():
        with tempfile.TemporaryDirectory() as scratch:
            try:
                statistics = tfdv.generate_statistics_from_tfrecord(
                    FileSystems.join(glob.escape(folder), f"{split}-*-of-*.tfrecord"),
                    output_path=str(Path(scratch, "statistics")),
                    stats_options=options,
                    # Beam's default runner downloads a program.
                    pipeline_options=PipelineOptions(["--runner=FnApiRunner"]),
                )
            except (ValueError, RuntimeError) as error:
                fail(f"{folder}: cannot read {split} ({str(error).splitlines()[-1]}). Build it again.")
        if (found := statistics.datasets[0].num_examples) != listed["records"]:
            fail(f"{folder}: {split} has {found} records, not the {listed['records']} built. Build it again.")
        if "density_level" not in by_name(statistics):
            fail(f"{folder}: the records hold no summaries to validate. Build them again.")
        build.statistics[split] = statistics
    return build


def by_name(statistics: Any) -> dict[str, Any]:
    return {feature.path.step[0]: feature for feature in statistics.datasets[0].features}


def shares(feature: Any) -> dict[str, float]:
    buckets = feature.string_stats.weighted_string_stats.rank_histogram.buckets
    total = sum(bucket.sample_count for bucket in buckets)
    return {bucket.label: bucket.sample_count / total for bucket in buckets}


def familiar_levels(feature: Any) -> list[str]:
    common = [float(level) for level, share in shares(feature).items() if share >= LEAST_LEVEL_SHARE]
    steps = range(-LEVEL_TOLERANCE, LEVEL_TOLERANCE + 1)
    near = {round(2 * math.log2(level)) + step for level in common if level for step in steps}
    return ["0"] * (0 in common) + [f"{2 ** (step / 2):.3g}" for step in sorted(near)]


def make_schema(reference: Any, build: Build, required_classes: list[str]) -> Any:
    """What `build` should look like, given the reference statistics."""
    measured = by_name(reference)
    schema = tfdv.infer_schema(reference, infer_feature_shape=False, max_string_domain_size=0)
    # Summaries that the reference lacks are declared too, so that TFDV can miss them.
    expected = {name for statistics in build.statistics.values() for name in by_name(statistics)}
    for name in sorted(expected.union(f"class/{name}" for name in build.classes) - measured.keys()):
        schema.feature.add(name=name, type="BYTES" if name.startswith("level/") else "FLOAT")

    for feature in schema.feature:
        kind, _, subject = feature.name.partition("/")
        feature.ClearField("presence")
        feature.presence.min_count = int(kind == "class" and subject in required_classes)
        if kind == "varies" and subject in MUST_VARY:
            feature.float_domain.min = 1
        if subject in NOT_COMPARED or feature.name not in measured:
            continue
        if kind in LEVELS:
            feature.string_domain.value.extend(familiar_levels(measured[feature.name]))
            feature.distribution_constraints.min_domain_mass = LEAST_FAMILIAR_SHARE
        for comparator in (feature.skew_comparator, feature.drift_comparator):
            if kind == "quantiles":
                comparator.jensen_shannon_divergence.threshold = LARGEST_DIVERGENCE
            elif kind == "class_mix":
                comparator.infinity_norm.threshold = LARGEST_CLASS_SHIFT
    return schema


def run_checks(build: Build, previous: Build | None, allowed_missing: list[str]) -> tuple[Any, list[Check]]:
    """Returns the schema and the checks."""
    train = build.statistics["train"]
    schema = make_schema(train, build, [name for name in build.classes if name not in allowed_missing])
    checks = [Check("train", train, train, tfdv.validate_statistics(train, schema), 1)]
    if val := build.statistics.get("val"):
        anomalies = tfdv.validate_statistics(val, schema, serving_statistics=train)
        checks.append(Check("val against train", val, train, anomalies, LARGEST_SKEW))
    for split, statistics in build.statistics.items():
        if previous and (earlier := previous.statistics.get(split)):
            required = [name for name in previous.classes if name not in allowed_missing]
            required = [name for name in required if f"class/{name}" in by_name(earlier)]
            expected = make_schema(earlier, build, required)
            anomalies = tfdv.validate_statistics(statistics, expected, previous_statistics=earlier)
            checks.append(Check(f"{split} against previous", statistics, earlier, anomalies, LARGEST_DRIFT))
    return schema, checks


def mean_level(feature: Any) -> float:
    """The geometric mean of the levels above zero."""
    positive = {float(level): share for level, share in shares(feature).items() if float(level)}
    return math.prod(level ** (share / sum(positive.values())) for level, share in positive.items())


def explain(check: Check) -> list[Finding]:
    details = {info.path.step[0]: info.description for info in check.anomalies.anomaly_info.values()}
    # A wide reference makes most levels familiar, and TFDV's distances do not tell how far a shift is.
    ours, theirs = by_name(check.statistics), by_name(check.reference)
    for name in ours.keys() & theirs.keys():
        kind, _, subject = name.partition("/")
        if kind in LEVELS and subject not in NOT_COMPARED:
            now, then = mean_level(ours[name]), mean_level(theirs[name])
            if max(now / then, then / now) > check.largest_ratio:
                details[name] = f"Its mean level is {now:.3g}, against {then:.3g}."
    findings = []
    for name, detail in sorted(details.items()):
        kind, _, subject = name.partition("/")
        meaning = MEANINGS[kind].format(subject) if kind in MEANINGS else f"{name} is unexpected"
        findings.append(Finding(check.name, meaning, detail))
    return findings


def describe(feature: Any) -> str:
    if feature is None:
        return "absent"
    if feature.HasField("string_stats"):
        return ", ".join(f"{label}: {share:.0%}" for label, share in shares(feature).items())
    numbers = feature.num_stats
    median, tiles = numbers.weighted_numeric_stats.median, numbers.common_stats.num_non_missing
    return f"median {median:.4g}, {numbers.min:.4g} to {numbers.max:.4g}, in {tiles} tiles"


def table(headings: list[str], rows: list[Any]) -> str:
    def line(tag: str, cells: Any) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line('th', headings)}{''.join(line('td', row) for row in rows)}</table>\n"


def report_page(records: str, columns: dict[str, Any], checks: list[Check], findings: list[Finding]) -> str:
    """A page that needs no network, which TFDV's own display does."""
    distances = [
        [
            check.name,
            info.path.step[0],
            measured.Type.Name(measured.type),
            f"{measured.value:.2f}",
            f"{measured.threshold:g}",
        ]
        for check in checks
        for info in check.anomalies.drift_skew_info
        for measured in (*info.skew_measurements, *info.drift_measurements)
    ]
    features = [by_name(statistics) for statistics in columns.values()]
    rows = [[name, *(describe(it.get(name)) for it in features)] for name in sorted(set().union(*features))]
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{html.escape(records)}</title>\n'
        "<style>body{font:15px sans-serif;margin:2em}table{border-collapse:collapse}"
        "td,th{border-top:1px solid #ccc;padding:.3em;text-align:left;vertical-align:top}</style>\n"
        f"<h1>{html.escape(records)}</h1>\n<h2>Anomalies</h2>\n"
        + (table(["check", "meaning", "TFDV says"], findings) if findings else "<p>None.</p>\n")
        + "<h2>Skew and drift</h2>\n"
        + table(["check", "summary", "measure", "distance", "limit"], sorted(distances))
        + "<h2>Statistics</h2>\n"
        + table(["summary", *columns], rows)
    )


def save(folder: str, name: str, content: object) -> str:
    with FileSystems.create(path := FileSystems.join(folder, name)) as file:
        file.write(str(content).encode())
    return path


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--records", required=True, help="a folder that `tfpointseg build` wrote")
    parser.add_argument("--previous", help="an earlier build, to check for drift")
    parser.add_argument("--output", help="the folder for the report; by default RECORDS-validation")
    parser.add_argument("--allow-missing", action="append", default=[], metavar="CLASS", help="repeatable")
    options = parser.parse_args(arguments)

    manifest = read_manifest(options.records)
    earlier_manifest = options.previous and read_manifest(options.previous)
    known = [name for it in (manifest, earlier_manifest) if it for name in it["spec"]["classes"]]
    if unknown := [name for name in options.allow_missing if name not in known]:
        fail(f"--allow-missing {unknown[0]}: the classes are {', '.join(dict.fromkeys(known))}.")
    build = measure(options.records, manifest)
    previous = measure(options.previous, earlier_manifest) if options.previous else None
    schema, checks = run_checks(build, previous, options.allow_missing)
    findings = [finding for check in checks for finding in explain(check)]

    records = options.records if "://" in options.records else str(Path(options.records).resolve())
    output = options.output or f"{records.rstrip('/')}-validation"
    save(output, "schema.pbtxt", schema)
    for split, statistics in build.statistics.items():
        save(output, f"{split}-statistics.pbtxt", statistics)
    earlier = {f"previous {split}": it for split, it in previous.statistics.items()} if previous else {}
    report = save(
        output, "report.html", report_page(options.records, build.statistics | earlier, checks, findings)
    )

    for finding in findings:
        print(f"{finding.check}: {finding.meaning}.\n    {finding.detail}")
    print(f"Anomalies: {len(findings) or 'none'}. Report: {report}")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
