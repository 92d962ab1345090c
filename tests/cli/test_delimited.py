"""CSV files as people save them give the clean file's numbers, or a message that names the cause."""

import unicodedata

import numpy as np
import pytest

from ternedge import TernedgeError
from ternedge.cli.sources import Source

NAMES = ("width", "price", "Art")
CLEAN = "width,price,Art\n1.5,1234.5,café\n-2,22000.25,007\n0.125,15,=1+1\n"
COMMAS = "width;price;Art\n1,5;1234,5;café\n-2;22000,25;007\n0,125;15;=1+1\n"
SAVED = {
    "clean": CLEAN,
    "decimal commas": COMMAS,
    "thousands points": COMMAS.replace("1234", "1.234").replace("22000", "22.000"),
    "thousands spaces": COMMAS.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": COMMAS.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "blank rows": "\n" + CLEAN.replace("café\n", "café\n\n  \n") + ",,\n,,\n",
    "title": "Prices of 2024\n\n" + CLEAN,
    "padded title": "Prices;;\nExported;2024;\n" + COMMAS,
    "separator line": "sep=;\n" + COMMAS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("width,price,Art", "WIDTH ,Price,art"),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "reordered": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
}


def read(tmp_path, content, wanted=NAMES, **options):
    path = tmp_path / "rows.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = Source(path, **options).table(wanted)
    width, price, kind = table.positions(NAMES)
    blocks = list(table.blocks)
    numbers = (np.concatenate([block[at].numbers() for block in blocks]).tolist() for at in (width, price))
    return *numbers, [text for block in blocks for text in block[kind].texts()]


@pytest.mark.parametrize("wanted", [NAMES, ()], ids=["names known", "names unknown"])
@pytest.mark.parametrize("way", SAVED)
def test_the_clean_files_result(tmp_path, way, wanted):
    assert read(tmp_path, SAVED[way], wanted) == (
        [1.5, -2, 0.125],
        [1234.5, 22000.25, 15],
        ["café", "007", "=1+1"],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("width,price,Art\n", "a header and no rows"),
        (CLEAN.partition("\n")[2], "no header row"),
        (CLEAN.replace("price", "prices"), "no column 'price'; is 'prices' meant"),
        (CLEAN.replace("\n", ",width\n"), "more than one column called 'width'"),
        (CLEAN.replace("15", "15 kg"), "line 4, column 'price': '15 kg' is not a number"),
        (CLEAN.replace("15", "1_5"), "'1_5' is not a number"),
        (CLEAN.replace("15", "1e99"), "line 4, column 'price': '1e99' is infinite, or too large"),
        (CLEAN.replace("1.5", "1,5"), "line 2: the table has 3 columns, and this row has 4"),
        (CLEAN[:-7], "line 4: the table has 3 columns, and this row has 2"),
        (CLEAN.replace("007", '"007'), "a quote is out of place"),
        (COMMAS.replace("15", "1.5"), "line 4, column 'price': '1.5' does not have ','"),
        ("width;price;Art\n1;1.234;a\n", "'1.234' could be 1.234 or 1234; pass --decimal"),
        ('width,price,Art\n1,"1,234",a\n', "'1,234' could be 1.234 or 1234; pass --decimal"),
        (b"PK\x03\x04" + bytes(range(256)), "is not text"),
    ],
)
def test_a_message_names_the_cause(tmp_path, content, message):
    with pytest.raises(TernedgeError, match=message):
        read(tmp_path, content)


def test_options_settle_what_the_file_leaves_open(tmp_path):
    content = "width;price;Art\n1;1.234;Łódź\n".encode("cp1250")
    assert read(tmp_path, content, decimal="comma", encoding="cp1250") == ([1], [1234], ["Łódź"])
    with pytest.raises(TernedgeError, match="not all utf-8 text"):
        read(tmp_path, content, encoding="utf-8")


def test_quotes_and_accents_may_first_appear_far_down(tmp_path):
    content = "width,price,Art\n" + f"1,2,{'a' * 60}\n" * 20_000 + '3,4,"thé, vert"\n'
    width, _, kinds = read(tmp_path, content)
    assert (len(width), width[-1], kinds[-1]) == (20_001, 3, "thé, vert")
