"""The devkit's result CSVs: writing a run as one, reading one, and recomputing its totals."""

import csv
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness.metrics.findings import EC, METRICS
from simharness.metrics.totals import EPDMS, PDMS, ScoreVersion
from simharness.runs.aggregation import CUSTOM, Totals, defined_mean
from simharness.runs.tables import numbers
from simharness.scenarios.errors import DataError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

_COLUMNS = {
    "nc": "no_at_fault_collisions",
    "dac": "drivable_area_compliance",
    "ddc": "driving_direction_compliance",
    "tlc": "traffic_light_compliance",
    "ep": "ego_progress",
    "ttc": "time_to_collision_within_bound",
    "lk": "lane_keeping",
    "hc": "history_comfort",
    "ec": "two_frame_extended_comfort",
}
_V1_COLUMNS = {name: _COLUMNS[name] for name in ("nc", "dac", "ep", "ttc")} | {"hc": "comfort"}
_STAGES = ("stage_one", "stage_two")
_AVERAGE, _SUMMARY_PREFIX = "average_all_frames", "extended_pdm_score_"
_AGREEMENT = 1e-6
_DECIMAL_COMMA = re.compile(r"\d,\d+(e-\d+)?", re.IGNORECASE)
_ROUNDED_TOKEN = re.compile(r"\d+([.,]\d+)?e[+-]\d+|\d+[.,]\d+(e\d+)?|inf", re.IGNORECASE)
_LARGEST_FILE_BYTES = 256 * 2**20


def write_devkit_csv(path: Path, totals: Totals) -> None:
    scenes, scores, blank = totals.scenes, totals.scores, [math.nan] * len(METRICS)
    valid = [not failed for failed in scenes["failed"].to_pylist()]
    values = numbers(scenes, *METRICS).tolist()
    if totals.groups is None:
        header = list(_COLUMNS.values())
        summary = [(_AVERAGE, [scores[name] for name in METRICS], scores["epdms"])]
    else:
        header = [f"{column}_{stage}" for stage in _STAGES for column in _COLUMNS.values()]
        values = [
            blank + row if second else row + blank for row, second in zip(values, scenes["synthetic"].to_pylist())
        ]
        one, two = ([scores[stage][name] for name in METRICS] for stage in _STAGES)
        summary = [
            (f"{_SUMMARY_PREFIX}stage_one", one + blank, scores["stage_one"]["epdms"]),
            (f"{_SUMMARY_PREFIX}stage_two", blank + two, scores["stage_two"]["epdms"]),
            (f"{_SUMMARY_PREFIX}combined", one + two, scores["epdms"]),
        ]
    rows = [*zip(scenes["token"].to_pylist(), values, scenes["epdms"].to_pylist()), *summary]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["", "token", "valid", *header, "score"])
        for index, ((token, cells, total), is_valid) in enumerate(zip(rows, valid + [all(valid)] * len(summary))):
            text = f"'{token}" if token.startswith(("=", "+", "-", "@", "\t", "\r")) else token  # never a formula
            writer.writerow([index, text, is_valid, *("" if math.isnan(cell) else cell for cell in (*cells, total))])


class DevkitResults(NamedTuple):
    """A result CSV's scenes, in the order of its lines."""

    tokens: list[str]
    values: Array  # [scene, metric]
    stated: Array  # each scene's total as the file gives it
    failed: Array
    second_stage: Array | None  # whether each is of the second stage; None in a file of one stage
    is_v1: bool
    published: dict[str, float]  # the totals of its summary rows

    def totals(self, version: ScoreVersion | None = None) -> Array:
        """From the scenes' own columns. Scenes that failed in the devkit count as 0."""
        return np.where(self.failed, 0.0, (version or (PDMS if self.is_v1 else EPDMS)).total(self.values))

    @property
    def disagreeing(self) -> Array:
        return np.abs(self.totals() - self.stated) > _AGREEMENT

    @property
    def combined(self) -> float:
        """The total of two stages. The file lacks the weights that it would take to recompute it."""
        return self.published.get(f"{_SUMMARY_PREFIX}combined", math.nan)


def read_devkit_csv(path: Path) -> DevkitResults:
    header, rows = _read_rows(path)
    is_summary = {line: row["token"].lower().startswith(("average", _SUMMARY_PREFIX)) for line, row in rows.items()}
    published = {row["token"]: _number(path, line, row, "score") for line, row in rows.items() if is_summary[line]}
    scenes = {line: row for line, row in rows.items() if not is_summary[line]}
    has_stages, is_v1 = f"{_COLUMNS['nc']}_stage_one" in header, _V1_COLUMNS["hc"] in header
    second = np.array([bool(row.get(f"{_COLUMNS['nc']}_stage_two")) for row in scenes.values()])
    if not scenes or (has_stages and len(set(second)) == 1):
        raise DataError(f"{path}: it has no rows of scenes{' in one of its stages' * has_stages}.")
    values, stated = np.full((len(scenes), len(METRICS)), np.nan), np.empty(len(scenes))
    failed = np.array([_has_failed(path, line, row) for line, row in scenes.items()])
    for index, (line, row) in enumerate(scenes.items()):
        stated[index] = _number(path, line, row, "score")
        for name, column in (_V1_COLUMNS if is_v1 else _COLUMNS).items():
            column += f"_{_STAGES[int(second[index])]}" * has_stages
            value = values[index, METRICS.index(name)] = _number(path, line, row, column)
            if math.isnan(value) and name != METRICS[EC] and not failed[index]:
                raise DataError(f"{path}: line {line}: `{column}` is empty in a valid scene.")
    tokens = [row["token"].removeprefix("'") for row in scenes.values()]
    return DevkitResults(tokens, values, stated, failed, second if has_stages else None, is_v1, published)


def rescore_csv(path: Path, custom: ScoreVersion | None) -> dict[str, Any]:
    """`published` is the file's own total."""
    results = read_devkit_csv(path)
    published, second = results.published, results.second_stage
    if second is None:
        result = _rescore_rows(results, slice(None), None if results.is_v1 else custom)
        total = published.get(_AVERAGE, published.get("average", result["published"]))
        return {"protocol": "one-stage", **result, "published": total}

    one, two = (_rescore_rows(results, rows, custom) for rows in (~second, second))
    counts = {key: one[key] + two[key] for key in ("scenes", "failed", "disagreeing")}
    two = {"published": published.get(f"{_SUMMARY_PREFIX}stage_two", math.nan), **{key: two[key] for key in counts}}
    result = {"protocol": "two-stage", **counts, "published": results.combined, "epdms": results.combined}
    if counts["disagreeing"] or counts["failed"]:
        why = "the file lacks the second stage's weights, so only stage one can be recomputed"
        result |= {"epdms": math.nan, "epdms_reason": why}
    return result | {"stage_one": one, "stage_two": two}


def _rescore_rows(results: DevkitResults, rows: Array | slice, custom: ScoreVersion | None) -> dict[str, Any]:
    result: dict[str, Any] = {
        "scenes": len(results.stated[rows]),
        "failed": int(results.failed[rows].sum()),
        "disagreeing": int(results.disagreeing[rows].sum()),
        "published": defined_mean(results.stated[rows]),
        "pdms" if results.is_v1 else "epdms": float(results.totals()[rows].mean()),
    }
    if custom:
        result |= {CUSTOM: float(results.totals(custom)[rows].mean()), "custom_weights": dict(custom.weights)}
    return result


def _has_failed(path: Path, line: int, row: dict[str, str]) -> bool:
    valid = row.get("valid", "true").lower()
    if valid not in ("true", "1", "false", "0"):
        raise DataError(f"{path}: line {line}: `valid` is {row['valid']!r}, not True or False.")
    return valid in ("false", "0")


def _read_rows(path: Path) -> tuple[list[str], dict[int, dict[str, str]]]:
    """The header, and the rows that are not blank by their line."""
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise DataError(f"{path}: a result CSV may take at most {_LARGEST_FILE_BYTES >> 20} MiB.")
        text = path.read_text("utf-8-sig").splitlines(keepends=True)
        delimiter = max(",;\t", key="".join(text[:1]).count)  # spreadsheets save with any of these
        reader = enumerate(csv.reader(text, delimiter=delimiter, skipinitialspace=True), 1)
        lines = {number: [cell.strip() for cell in cells] for number, cells in reader if "".join(cells).strip()}
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"{path}: not a CSV file in UTF-8: {error}.") from error
    header = [name.lower() for name in lines.pop(min(lines))] if lines else []
    if "token" not in header or "score" not in header:
        raise DataError(
            f"{path}: its first line must be a header with `token` and `score`, but it is {','.join(header)[:60]!r}."
        )
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f"{path}: the column `{repeated[0]}` is there twice.")
    for line, cells in lines.items():
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise DataError(f"{path}: line {line} has {len(cells)} cells, and the header has {len(header)}.")
        if delimiter != ",":  # where spreadsheets do that, they write 0,5
            cells[:] = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
    rows, first_line = {line: dict(zip(header, cells)) for line, cells in lines.items()}, dict[str, int]()
    for line, row in rows.items():
        if not row["token"]:
            raise DataError(f"{path}: line {line} has no token.")
        if not row["token"].isprintable():
            raise DataError(f"{path}: line {line}: the token {row['token']!r} has a hidden character.")
        if _ROUNDED_TOKEN.fullmatch(row["token"]):
            raise DataError(
                f"{path}: line {line}: a spreadsheet has turned a token into the number {row['token']}. "
                "Use the devkit's own file, or import that column as text."
            )
        if first_line.setdefault(row["token"], line) != line:
            raise DataError(f"{path}: lines {first_line[row['token']]} and {line} are both for {row['token']}.")
    return header, rows


def _number(path: Path, line: int, row: dict[str, str], column: str) -> float:
    if column not in row:
        raise DataError(f"{path}: it has no column `{column}`.")
    try:
        value = float(row[column] or "nan")
    except ValueError:
        value = math.inf
    if value < 0 or value > 1 + _AGREEMENT:
        raise DataError(f"{path}: line {line}: `{column}` is {row[column]!r}, not a number from 0 to 1 such as 0.5.")
    return value
