"""A stored dataset as text files that other tools read."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from horseshoe.data.rows import SPACE, join_characters
from horseshoe.data.store import DESCRIPTION, read_description, read_split
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import write_text
from horseshoe.readers.pairs import QUOTED_CELL

Files = dict[str, list[str]]  # lines, by the file's extension


def export_dataset(folder: Path, file_format: str, out: Path) -> list[Path]:
    """Write each split of the dataset in `folder` under `out`, and return the files."""
    if file_format not in FORMATS:
        raise HorseshoeError(f"unknown format '{file_format}'. {suggest(file_format, FORMATS)}")
    if not (folder / DESCRIPTION).is_file():
        raise HorseshoeError(
            f"{folder}: not a finished dataset. Give the folder that holds {DESCRIPTION}."
        )
    written, metadata = [], read_description(folder)
    for split in metadata["splits"]:
        rows = read_split(folder, split)
        for side in ("source", "target"):
            rows[side] = [text if isinstance(text, str) else " ".join(text) for text in rows[side]]
        if metadata["recipe"].get("tokens") == "characters":
            for column in rows.columns.intersection(
                ["source", "target", *metadata["rivals"].values()]
            ):
                # A rival's answer may be one space, which a reader would take for an empty cell.
                rows[column] = [t if t == SPACE else join_characters(t) for t in rows[column]]
        for extension, lines in FORMATS[file_format](rows).items():
            written.append(out / f"{split}.{extension}")
            write_text(written[-1], "".join(f"{line}\n" for line in lines))
    return written


def _tab_separated(rows: pd.DataFrame) -> Files:
    pairs = zip(rows["source"], rows["target"], strict=True)
    lines = [f"{_cell(source)}\t{_cell(target)}" for source, target in pairs]
    return {"tsv": lines} | _labels(rows)


def _cell(text: str) -> str:
    """Quoted only where a reader would otherwise miss the sentence or strip its own quotes."""
    needs_quotes = not text or QUOTED_CELL.fullmatch(text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _json_lines(rows: pd.DataFrame) -> Files:
    text = rows.to_json(orient="records", lines=True, force_ascii=False, double_precision=15)
    return {"jsonl": [line for line in text.split("\n") if line]}


def _parallel_text(rows: pd.DataFrame) -> Files:
    return {"src": list(rows["source"]), "tgt": list(rows["target"])} | _labels(rows)


def _labels(rows: pd.DataFrame) -> Files:
    """An acceptor's labels, line for line, spelt as `horseshoe parse` prints its verdicts."""
    return {"labels": ["Y" if label else "n" for label in rows["label"]]} if "label" in rows else {}


FORMATS: dict[str, Callable[[pd.DataFrame], Files]] = {
    "tsv": _tab_separated,
    "jsonl": _json_lines,
    "src-tgt": _parallel_text,
}
