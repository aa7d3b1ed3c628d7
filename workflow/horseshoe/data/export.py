"""Exporting a stored dataset as text files for other tools, as `horseshoe export` does."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from horseshoe.data.rows import SPACE, join_characters
from horseshoe.data.store import DESCRIPTION, read_description, read_split
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import write_text
from horseshoe.readers.pairs import QUOTED_CELL

LinesByExtension = dict[str, list[str]]


def export_dataset(folder: Path, file_format: str, out: Path) -> list[Path]:
    """Write each split of the dataset in `folder` under `out`, and return the files' paths."""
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
                # Keep the token of an answer that is one space, or it would read as an empty cell.
                rows[column] = [t if t == SPACE else join_characters(t) for t in rows[column]]
        for extension, lines in FORMATS[file_format](rows).items():
            written.append(out / f"{split}.{extension}")
            write_text(written[-1], "".join(f"{line}\n" for line in lines))
    return written


def _tab_separated(rows: pd.DataFrame) -> LinesByExtension:
    pairs = zip(rows["source"], rows["target"], strict=True)
    lines = [f"{_tsv_cell(source)}\t{_tsv_cell(target)}" for source, target in pairs]
    return {"tsv": lines} | _label_file(rows)


def _tsv_cell(text: str) -> str:
    """Return `text`, quoted only if it is empty or a reader would strip its own quotes."""
    needs_quotes = not text or QUOTED_CELL.fullmatch(text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _json_lines(rows: pd.DataFrame) -> LinesByExtension:
    text = rows.to_json(orient="records", lines=True, force_ascii=False, double_precision=15)
    return {"jsonl": [line for line in text.split("\n") if line]}


def _parallel_text(rows: pd.DataFrame) -> LinesByExtension:
    return {"src": list(rows["source"]), "tgt": list(rows["target"])} | _label_file(rows)


def _label_file(rows: pd.DataFrame) -> LinesByExtension:
    """Return an acceptor's labels as `Y` or `n` on each line, as `horseshoe parse` prints them."""
    return {"labels": ["Y" if label else "n" for label in rows["label"]]} if "label" in rows else {}


FORMATS: dict[str, Callable[[pd.DataFrame], LinesByExtension]] = {
    "tsv": _tab_separated,
    "jsonl": _json_lines,
    "src-tgt": _parallel_text,
}
