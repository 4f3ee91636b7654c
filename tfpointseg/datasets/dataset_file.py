"""The dataset YAML: its syntax, its keys and its errors."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tfpointseg.datasets.areas import Rectangle, Shape
from tfpointseg.datasets.schema import Code, Metres, SceneMode
from tfpointseg.errors import FileError
from tfpointseg.io.options import Units

_LARGEST_FILE = 10_000_000
_PROBLEMS_SHOWN = 5


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for pydantic, so `no` is a name and `010` is ten. Refuses repeated keys."""

    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node)
        return None if node.style is None and text in ("", "~", "null") else text

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' appears twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping


def _one_or_many(value: object) -> object:
    return [] if value is None else [value] if isinstance(value, str) else value


def _comma_separated(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _one_or_many(value)


Codes = Annotated[tuple[Code, ...], BeforeValidator(_comma_separated)]
Names = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


class DatasetFile(BaseModel):
    """The keys of a dataset YAML; docs/your-data.md explains each."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    layout: str | None = None
    splits: dict[Literal["train", "val", "test"], Patterns] = {}
    val_areas: tuple[Rectangle, ...] | None = None
    labelled_areas: Annotated[tuple[Shape, ...], Field(min_length=1)] | None = None
    columns: Names = ()
    label: str | None = None
    units: Units | None = None
    features: Names = ()
    classes: dict[str, Codes] | None = None
    any_of: dict[Code, Names] | None = None
    ignore: Codes = ()
    ignore_others: bool | None = None
    unlabelled_code: Code | None = None
    scenes: SceneMode | None = None
    voxel_size: Metres | None = None


def read_dataset_file(path: Path) -> DatasetFile:
    if path.stat().st_size > _LARGEST_FILE:
        raise FileError(path, "is too large to be a dataset file. `tfpointseg inspect` can write one for it.")
    text = path.read_bytes()
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = ""
        if "alias" in f"{error.context} {error.problem}":
            hint = " Put a pattern that starts with * in quotes."
        elif "\\t" in str(error.problem):
            hint = " Use spaces, not tabs."
        elif "\N{NO-BREAK SPACE}".encode() in text:
            hint = " Replace its no-break spaces, which come with pasted text, by plain ones."
        raise FileError(path, f"is not valid YAML: {line}{error.problem}.{hint}") from error
    except (yaml.YAMLError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise FileError(path, f"is not a YAML text ({reason}). Save it as UTF-8.") from error
    if not isinstance(content, dict):
        raise FileError(
            path,
            "holds no keys such as `splits:`. `tfpointseg inspect --write-config` writes a dataset file.",
        )
    try:
        return DatasetFile.model_validate(content)
    except ValidationError as error:
        raise explain(path, error) from error


def explain(path: Path, error: ValidationError) -> FileError:
    """Puts pydantic's findings in the dataset file's terms."""
    problems = []
    for finding in error.errors():
        key = ".".join(part for part in finding["loc"] if isinstance(part, str) and part != "[key]")
        if finding["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key.lower(), DatasetFile.model_fields, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"use {', '.join(DatasetFile.model_fields)}"
            problems.append(f"`{key}` is not a key; {hint}")
        elif finding["type"] == "value_error":
            problems.append(str(finding["ctx"]["error"]))
        elif finding["type"] == "missing":
            problems.append(f"`{key}` is missing or incomplete")
        else:
            given = f", not '{finding['input']}'" if isinstance(finding["input"], str) else ""
            wanted = finding["msg"].partition(", unable")[0].removeprefix("Input ")
            wanted = wanted.replace("valid tuple", "list").replace(
                "valid dictionary", "set of `key: value` lines"
            )
            problems.append(f"`{key}` {wanted}{given}")
    return FileError(path, "\n  ".join(list(dict.fromkeys(problems))[:_PROBLEMS_SHOWN]))
