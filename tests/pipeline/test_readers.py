"""Tables as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainsweep import UserError
from brainsweep.pipeline.eeg.settings import Brain
from brainsweep.pipeline.readers.documents import read_documents
from brainsweep.pipeline.readers.measures import read_measures
from brainsweep.pipeline.readers.stimuli import read_words
from brainsweep.pipeline.readers.table import Table
from brainsweep.pipeline.settings import Stimuli, Sweep

WORDS = ["None", "NA", "null", "007", "1e3", '"', "said,", "café", "a;b", "TRUE"]
NUMBERS = [-1.25, 0.5, 3.0, 1e-7, 12.75, None, 2.0, 0.0, 7.5, 100.0]
ROWS = [["word", "n400"], *map(list, zip(WORDS, NUMBERS, strict=True))]


def delimited(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in [["My stimuli"], [], *ROWS]:
        sheet.append(row)
    book.save(data)
    return data.getvalue()


def parquet():
    data = io.BytesIO()
    pq.write_table(pa.table({"word": WORDS, "n400": NUMBERS}), data)
    return data.getvalue()


GERMAN = [[word, str("" if n is None else n).replace(".", ",")] for word, n in ROWS]
RECORDS = [{"word": word, "n400": n} for word, n in ROWS[1:]]
SAVED = {
    "plain.csv": delimited(),
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "bom.csv": b"\xef\xbb\xbf" + delimited(),
    "old-mac.csv": delimited(lineterminator="\r"),
    "german.csv": delimited(GERMAN, delimiter=";"),
    "hint.csv": b"sep=;\r\n" + delimited(GERMAN, delimiter=";"),
    "unquoted.tsv": "\n".join(f"{w}\t{'NA' if n is None else n}" for w, n in ROWS).encode(),
    "title.csv": delimited([["Study 1, final"], [], [" Word", "N400 "], ["", ""], *ROWS[1:], []]),
    "r.csv": delimited([ROWS[0], *([n, *row] for n, row in enumerate(ROWS[1:], 1))]),
    "zipped.csv.gz": gzip.compress(delimited()),
    "book.xlsx": workbook(),
    "columns.parquet": parquet(),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "list.json": json.dumps(RECORDS, indent=2).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(data, name="file.csv"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(saved, name):
    table = Table.read(saved(SAVED[name], name), ["word", "n400"])
    assert table.texts("word", "") == WORDS
    np.testing.assert_array_equal(table.numbers("n400", ""), np.array(NUMBERS, dtype=float))


@given(
    words=st.lists(st.text("ab,;\"'|é ", min_size=1).map(str.strip).filter(bool), min_size=1),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, words, delimiter):
    path = tmp_path_factory.mktemp("csv") / "words.csv"
    path.write_bytes(delimited([["n", "word"], *enumerate(words)], delimiter=delimiter))
    assert Table.read(str(path), ["word"]).texts("word", "") == words


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("word,n400\ncafé,1\n".encode("latin-1"), "line 2, is not UTF-8"),
        ("word,n400\n", "no rows"),
        ("word,n400\nsaid,,1\n", "line 2, has 3 cells"),
        ("word,n4000\na,1\n", "Did you mean 'n4000'"),
        ("word,n400,n400\na,1,2\n", "2 columns called 'n400'"),
        ("word,n400\na,1\nb,3 µV\n", "line 3: 'n400' is '3 µV'"),
        ('word,n400\na,"1,234"\n', "decimals or thousands"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, data, message):
    with pytest.raises(UserError, match=message):
        Table.read(saved(data), ["word", "n400"]).numbers("n400", "brain.measures")


def measures(saved, rows, **settings):
    words = read_words(Stimuli(path=saved("pos,word\n1,a\n2,b\n3,c\n4,d\n", "words.csv")))
    brain = Brain(table=saved(delimited(rows)), measures=["x", "y"], **settings)
    return {name: own.values for name, own in read_measures(brain, words).items()}


def test_shuffled_rows_keep_their_subjects_and_words(saved):
    rows = [[f"s{s}", f"{p}.0", s, p] for s in (1, 2, 10) for p in (1, 2, 3, 4) if p != s]
    np.random.default_rng(0).shuffle(rows)
    found = measures(saved, [["who", "pos", "x", "y"], *rows], subject="who", keys=["pos"])
    assert list(found) == ["s1", "s2", "s10"]
    np.testing.assert_array_equal(found["s2"], [[2, 1], [np.nan, np.nan], [2, 3], [2, 4]])


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["word", "a", "b", "c"], {}, "3 rows, and the stimuli have 4"),
        (["word", "a", "c", "b", "d"], {}, "line 3 is for the word 'c'"),
        (["pos", 1, 2, 3, 9], {"keys": ["pos"]}, "pos = 9, which no word"),
        (["pos", 1, 2, 3, 3], {"keys": ["pos"]}, "same word as line 4"),
    ],
)
def test_measures_are_never_matched_to_the_wrong_word(saved, labels, settings, message):
    rows = [[labels[0], "x", "y"], *([label, 1, 2] for label in labels[1:])]
    with pytest.raises(UserError, match=message):
        measures(saved, rows, **settings)


def test_a_passage_in_two_pieces_is_refused(saved):
    with pytest.raises(UserError, match="line 4: passage '1' starts again"):
        read_words(Stimuli(path=saved("text,word\n1,a\n2,b\n1,c\n")))


def test_articles_may_span_lines_and_limit_takes_the_start_of_one_order(saved):
    rows = [[f"00{n}", f'He said,\n"{n}".', "Short."] for n in range(20)]
    path = saved(delimited([["id", "article", "reference"], *rows]))
    everything = read_documents(Sweep(data=path), seed=0)
    assert sorted([d.id, d.article, d.reference] for d in everything) == sorted(rows)
    assert read_documents(Sweep(data=path, limit=5), seed=0) == everything[:5]
    assert read_documents(Sweep(data=path), seed=1) != everything


def test_the_limit_on_documents_counts_those_that_are_taken(saved, monkeypatch):
    monkeypatch.setattr("brainsweep.pipeline.readers.documents.MOST_DOCUMENTS", 2)
    path = saved("article,reference\na,b\nc,d\ne,f\n")
    assert len(read_documents(Sweep(data=path, limit=2), seed=0)) == 2
    with pytest.raises(UserError, match=r"would take 3 documents.*sweep\.limit"):
        read_documents(Sweep(data=path), seed=0)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Smith met (Mrs. Lee) at 5 p.m. today.", '"Why?" he asked.', "No.", "U.S. ships left"],
        ["I write in small letters.", "it goes on.", "I do.", "so it does"],
        ["他 来了。", "她 走了。"],
    ],
)
def test_sentences_end_at_punctuation_but_not_at_abbreviations(saved, sentences):
    words = read_words(Stimuli(path=saved(" ".join(sentences), "text.txt")))
    assert list(map(" ".join, words.by_sentence(words.words))) == sentences
