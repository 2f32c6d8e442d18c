import pytest
from helpers import DEVKIT_COLUMNS

from simharness.runs.rescoring import rescore
from simharness.scenarios.errors import DataError

HEADER = f",token,valid,{','.join(DEVKIT_COLUMNS.values())},two_frame_extended_comfort,score\n"
TEXT = HEADER + "0,1234e56789012345,True,1,1,1,1,1,1,1,1,1,0.0\n1,b,True,0.5,1,1,1,1,1,1,1,,0.5\n2,c,False,,,,,,,,,,\n"


def rescored(tmp_path, text, encoding="utf-8"):
    (tmp_path / "results.csv").write_text(text, encoding, newline="")
    return rescore(tmp_path / "results.csv")


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace(",", ";"),
        TEXT.replace(",", ";").replace(".", ","),
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.upper().replace(",", ", ") + ",,,\n",
    ],
)
def test_totals_are_recomputed_and_failed_scenes_count_as_zero(tmp_path, text):
    expected = {"protocol": "one-stage", "scenes": 3, "failed": 1, "disagreeing": 1, "published": 0.25, "epdms": 0.5}
    assert rescored(tmp_path, text) == expected


def test_a_v1_file_gives_pdms(tmp_path):
    columns = ",".join(DEVKIT_COLUMNS[name] for name in ("nc", "dac", "ep", "ttc"))
    assert rescored(tmp_path, f"token,{columns},comfort,score\na,1,1,0.4,1,1,0.75\n")["pdms"] == 0.75


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "first line must be a header"),
        ("Results\n" + TEXT, "but it is 'results'"),
        (HEADER, "no rows"),
        (TEXT.replace("0.5,1", '"0,5",1'), "line 3: `no_at_fault_collisions` is '0,5'"),
        (TEXT.replace("0.5,1", "50,1"), "from 0 to 1"),
        (TEXT.replace("0.5,1", ",1"), "line 3: `no_at_fault_collisions` is empty"),
        (TEXT.replace("lane_keeping", "lk"), "no column `lane_keeping`"),
        (TEXT.replace(",c,", ",b,"), "lines 3 and 4"),
        (TEXT.replace(",b,", ',"b\nb",'), "hidden character"),
        (TEXT.replace("True", "WAHR"), "line 2: `valid` is 'WAHR'"),
        (TEXT[:-6], "line 4 has"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        rescored(tmp_path, text)
