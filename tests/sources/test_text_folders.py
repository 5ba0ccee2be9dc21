import shutil

import pytest
from helpers import recipe_for

from wall_e_core import inspect_dataset, sources
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

pytestmark = pytest.mark.filterwarnings("ignore::wall_e_core.errors.WallEWarning")


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def splits_of(path):
    return {name: to_rows(table) for name, table in Run(recipe_for(path)).source.splits.items()}


def test_parallel_files_are_paired_and_blank_lines_keep_their_place(tmp_path):
    files = {"train.en": "One.\r\n\r\n\r\nFour.", "train.de": "Eins.\nZwei.\n\nVier.\n", "dev.en": "A\n", "dev.de": "B"}
    splits = splits_of(written(tmp_path, files | {"dict.txt": "word 3\n"}))
    pairs = [("One.", "Eins."), ("", "Zwei."), ("", ""), ("Four.", "Vier.")]
    assert [(row["en"], row["de"]) for row in splits["train"]] == pairs
    assert splits["dev"] == [{"de": "B", "en": "A"}]


@pytest.mark.parametrize("how", ["folder", "pattern", "zip", "stream"])
def test_a_name_such_as_en_de_gives_the_direction(tmp_path, how):
    files = {"news.en-de.de.txt": "Es regnet hier.\nWir essen.\n", "news.en-de.en.txt": "It rains here.\nWe eat now.\n"}
    folder = written(tmp_path / "news", files)
    path = {"pattern": folder / "news.*", "zip": shutil.make_archive(str(tmp_path / "all"), "zip", folder)}
    recipe = recipe_for(path.get(how, folder))
    if how == "stream":
        recipe = recipe.edit("dataset", type="BaseIterableDataset")
    described = inspect_dataset(recipe)
    assert (described["preset"], described["roles"]) == ("seq2seq", {"source": "en", "target": "de"})


def test_parallel_files_of_unequal_length_are_refused(tmp_path):
    written(tmp_path, {"a.en": "1\n2\n3\n4\n", "a.fr": "1\n2\n"})
    with pytest.raises(WallEError, match=r"a\.en has 4 and a\.fr has 2"):
        splits_of(tmp_path)


def test_a_line_that_cannot_be_decoded_takes_its_partner_with_it(tmp_path):
    written(tmp_path, {"a.en": "é\n".encode() * 50 + b"\xff\nlast\n", "a.fr": "é\n" * 50 + "perdu\ndernier\n"})
    source = sources.load(recipe_for(tmp_path).edit("dataset", read={"encoding": "utf-8"}).dataset)
    assert to_rows(source.splits["all"])[-2:] == [{"en": "é", "fr": "é"}, {"en": "last", "fr": "dernier"}]
    assert [line.line for line in source.reading.rejected] == [51]


def test_each_file_in_a_class_folder_is_a_row(tmp_path):
    files = {
        f"{split}/{label}/test_{number}.txt": f"A {label} review.\nIts line {number}."
        for split in ("train", "test")
        for label in ("neg", "pos")
        for number in range(2)
    }
    splits = splits_of(written(tmp_path, files | {"train/urls_pos.txt": "x\n", "README": "x"}))
    assert [len(rows) for rows in splits.values()] == [4, 4]
    assert splits["train"][3] == {"text": "A pos review.\nIts line 1.", "label": "pos"}
    assert inspect_dataset(tmp_path)["preset"] == "classification"


@pytest.mark.parametrize(
    "names",
    [
        ["AA/1.txt", "AA/2.txt", "AB/1.txt", "AB/2.txt"],
        ["2023/a.txt", "2023/b.txt", "2024/a.txt", "2024/b.txt"],
        ["train/a.txt", "train/b.txt", "test/a.txt", "test/b.txt"],
        ["news/train.txt", "news/test.txt", "law/train.txt", "law/test.txt"],
        ["ann/book.txt", "bo/book.txt"],
    ],
)
def test_folders_that_only_divide_a_corpus_are_no_classes(tmp_path, names):
    splits = splits_of(written(tmp_path, dict.fromkeys(names, "One line of it.\nAnd one more of it.\n")))
    assert {tuple(row) for rows in splits.values() for row in rows} == {("text",)}
