import numpy as np
import pandas as pd
import pytest
import rdata

import emcpy as emc

pytestmark = pytest.mark.filterwarnings("error::emcpy.errors.EmcpyWarning")

NAMES = {"subjects": "id", "response": "key", "rt": "RT", "rt_unit": "ms"}
CLEAN = """id,cond,x,key,RT
007,easy,0.25,left,512.5
007,très,-1.5,right,1634.25
10,easy,2,right,1200
10,très,0.5,,
9,easy,1,left,800
"""
TRIALS = pd.DataFrame(
    {
        "subjects": pd.Categorical(["007", "007", "10", "10", "9"], ["007", "9", "10"]),
        "cond": ["easy", "très", "easy", "très", "easy"],
        "x": [0.25, -1.5, 2, 0.5, 1],
        "R": ["left", "right", "right", None, "left"],
        "rt": [0.5125, 1.63425, 1.2, np.nan, 0.8],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "trials.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return emc.read_trials(path, **NAMES | options)

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NA,NA").replace(",", " "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1634", "1.634").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1634", "1\u00a0634"),
    "thousands commas": CLEAN.replace("1634.25", '"1,634.25"').replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": 'Study 1; "pilot, RT in ms, a, b, c, d, e\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("id", "ID").replace("key,RT", "Key,rt"),
    "separator ends each row": CLEAN.replace("\n", ",\n"),
    "separator ends data rows": CLEAN.replace("\n", ",\n").replace("RT,", "RT"),
    "decomposed accent": CLEAN.replace("è", "e\u0300", 1),
    "minus sign": CLEAN.replace("-", "−"),
    **{
        word: CLEAN.replace(",,", f",{word},{word}")
        for word in ["NA", "n/a", "None", "null", "NaN"]
    },
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_untidy_files_give_the_same_trials(read, text):
    pd.testing.assert_frame_equal(read(text), TRIALS)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"response": "keys"}, "no column 'keys'. Did you mean 'key'"),
        ("Title\n" + EUROPEAN, {"response": "a", "rt": "b"}, "Choose from 'id', 'cond'"),
        (CLEAN, {"subjects": "person"}, "omit subjects="),
        (CLEAN, {"subjects": None}, "would be pooled. Pass subjects='id'"),
        (CLEAN, {"rt_unit": "sec"}, "must be 's' or 'ms'"),
        (CLEAN, {"response": "RT"}, "different columns"),
        (CLEAN, {"where": {"cond": "hard"}}, "No row has a response"),
        (CLEAN, {"where": "cond"}, "true or false for each row"),
        (CLEAN, {"where": "cnd == 'easy'"}, "Did you mean 'cond'"),
        (CLEAN.replace("1200", "slow"), {}, "trials.csv: Row 4 has 'slow' for 'RT'"),
        ("Title\n\n" + CLEAN.replace("1200", "slow"), {}, "Row 6 has 'slow'"),
        (CLEAN.replace("512.5", "512,5"), {}, "Row 2 has more fields"),
        (CLEAN.replace("1200", "1,2,0,0"), {}, "fields in line 4"),
        (CLEAN.replace("512.5", "5,1,2,5"), {}, "fields in line 2"),
        ("Title\n" + CLEAN.replace("1200", "1,2,0,0"), {}, "fields in line 5"),
        (CLEAN.replace("1200", '"1200'), {}, "do not form a table"),
        (CLEAN.replace("9,", ","), {}, "Row 6 has a response, but no subject"),
        (CLEAN.replace(",x,", ",RT,"), {}, "Several columns could be 'RT'"),
        ("id;key;RT\n1;a;1,234\n1;a;900", {}, "decimal=','"),
        ("id;key;RT\n1;a;1.234\n1;a;900", {}, "may group thousands"),
        (CLEAN.encode("cp1252"), {}, "encoding='cp1252'"),
        ("id,key,RT\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_errors_name_the_cause(read, text, options, message):
    with pytest.raises(emc.DataError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("cell", "decimal", "seconds"),
    [("1,234", ".", 1.234), ("1.234", ",", 1.234), ("1,234", ",", 0.001234)],
)
def test_decimal_settles_an_ambiguous_number(read, cell, decimal, seconds):
    assert read(f"id;key;RT\n1;a;{cell}", decimal=decimal).rt[0] == pytest.approx(seconds)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(read, encoding):
    pd.testing.assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), TRIALS)


def test_rows_left_out_are_reported(read):
    with pytest.warns(emc.EmcpyWarning, match=r"header is repeated \(trials.csv, row 7\)"):
        trials = read(CLEAN + "id,cond,x,key,RT\n,break,,,\nTotal,,2.25,,4146.75\n")
    pd.testing.assert_frame_equal(trials, TRIALS)
    assert list(trials.attrs["left_out"].values()) == [1, 1, 1]


@pytest.mark.parametrize("stand_in", ["0", "-1", "3000"])
def test_an_omission_has_no_time(read, stand_in):
    with pytest.warns(emc.EmcpyWarning, match="Kept 1 row: no response.*row 5"):
        pd.testing.assert_frame_equal(read(CLEAN.replace(",,", f",,{stand_in}")), TRIALS)


def test_a_response_without_a_time_is_kept_and_reported(read):
    with pytest.warns(emc.EmcpyWarning, match="a response but no time.*row 4"):
        assert read(CLEAN.replace("1200", "NA")).R[2] == "right"


def test_a_word_in_a_covariate_is_reported(read):
    with pytest.warns(emc.EmcpyWarning, match="'x' is mostly numbers.*#DIV/0!.*row 2"):
        read(CLEAN.replace("0.25", "#DIV/0!"))


@pytest.mark.parametrize(
    "where",
    [
        "COND == 'easy'",
        "x > 0.5 or x == 0.25",
        {"COND": "easy"},
        {"x": [0.25, 1, 2]},
        lambda rows: rows.cond == "easy",
    ],
)
def test_where_selects_rows(read, where):
    trials = read(CLEAN.replace("1634.25", "text"), where=where)
    assert trials.rt.tolist() == [0.5125, 1.2, 0.8]
    assert trials.attrs["left_out"] == {"not selected by where=": 2}


@pytest.mark.parametrize("where", ["task == 'a'", "ok == True", "n > 0", lambda rows: rows.ok])
def test_where_on_columns_with_gaps(read, where):
    assert read("id,key,RT,task,ok,n\n1,a,500,a,true,1\n1,a,600,,,", where=where).rt.tolist() == [
        0.5
    ]


def test_trials_go_straight_into_a_design(read):
    trials = read("id,S,key,RT\n007,1,1,500\n007,2,2,600\n007,2,1,700\n007,1,,\n").dropna()
    design = emc.Design(emc.LNR(), ["m ~ lM"], data=trials, match="S == lR")
    assert design.sampled_pars == ["m", "m_lMTRUE", "t0"]


def test_columns_are_renamed_and_none_is_overwritten(read):
    trials = read(CLEAN.replace(",x,", ",rt,"), columns={"cond": "S"})
    assert list(trials) == ["subjects", "S", "rt_original", "R", "rt"]
    assert trials.rt_original.tolist() == TRIALS.x.tolist()


def test_missing_can_spare_a_column(read):
    text = CLEAN.replace("9,", "NA,").replace("easy", "None").replace(",,", ",NA,NA")
    trials = read(text, missing={"id": [], "cond": []})
    assert trials.loc[4, ["subjects", "cond"]].tolist() == ["NA", "None"]
    assert trials.R.isna().sum() == 1


def test_column_types(read):
    rows = ['1,1,500,TRUE,01,"1,10",none', '1,2,600,false,02,"1,1",valid'] * 2
    trials = read("\n".join(["id,key,RT,ok,list,pair,cue", *rows, "1,,,false,02,1,valid"]))
    assert [str(key) for key in trials.R[:2]] == ["1", "2"]
    assert trials.ok.dtype == bool
    assert trials.loc[0, ["ok", "list", "pair", "cue"]].tolist() == [True, "01", "1,10", "none"]


def test_excel_with_a_title_and_other_sheets(tmp_path):
    path = tmp_path / "trials.XLSX"
    sheet = TRIALS.rename(columns={"subjects": "id"})
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"notes": ["pilot"]}).to_excel(book, sheet_name="notes")
        sheet.to_excel(book, sheet_name="main", index=False, startrow=2, startcol=1)
        book.sheets["main"]["A1"] = "Study 1"
    pd.testing.assert_frame_equal(emc.read_trials(path, subjects="id"), TRIALS)
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        sheet[:2].to_excel(book, sheet_name="practice", index=False)
    with pytest.raises(emc.DataError, match=r"'main', 'practice'. Choose with table="):
        emc.read_trials(path, subjects="id")
    assert len(emc.read_trials(path, subjects="id", table="practice")) == 2


WRITERS = {
    "parquet": lambda path, frame: frame.to_parquet(path),
    "rds": rdata.write_rds,
    "RData": lambda path, frame: rdata.write_rda(path, {"n": 1.0, "trials": frame}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_typed_formats_keep_factor_order(tmp_path, suffix):
    levels = ["speed", "None", "accuracy"]
    frame = pd.DataFrame(
        {
            "subjects": [10.0, 2.0, 2.0],
            "E": pd.Categorical(["accuracy", "speed", "None"], levels),
            "R": pd.Categorical(["left", "right", "left"], ["right", "left"]),
            "rt": [0.5, 0.6, 0.7],
        }
    )
    WRITERS[suffix](tmp_path / f"a.{suffix}", frame)
    expected = frame.assign(subjects=pd.Categorical(["10", "2", "2"], ["2", "10"]))
    pd.testing.assert_frame_equal(emc.read_trials(tmp_path / f"a.{suffix}"), expected)


@pytest.mark.parametrize("suffix", ["xlsx", *WRITERS])
@pytest.mark.filterwarnings("ignore:Unknown file type", "ignore:Wrong extension")
def test_a_misnamed_file(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(CLEAN.encode())
    with pytest.raises(emc.DataError, match="cannot be opened"):
        emc.read_trials(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("files", "subjects"),
    [
        (["007.csv", "010.csv"], ["007", "010"]),
        (["a/data.csv", "b/data.csv"], ["a/data", "b/data"]),
        (["sub-01_task-x_run-1_events.tsv", "sub-01_task-x_run-2_events.tsv"], ["sub-01"] * 2),
    ],
)
def test_one_file_per_person(tmp_path, files, subjects):
    paths = [tmp_path / file for file in files]
    for path, text in zip(paths, ["S,R,rt\n1,a,0.5", "RT;r;s\n0,75;b;x"], strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    expected = {"subjects": subjects, "S": ["1", "x"], "R": ["a", "b"], "rt": [0.5, 0.75]}
    for given in [paths, tmp_path / "**" / "*sv"]:
        assert emc.read_trials(given).to_dict("list") == expected | {"file": files}


def test_factor_order_survives_files_with_fewer_levels(tmp_path):
    for name, levels in [("a", ["accuracy"]), ("b", ["speed", "accuracy"])]:
        frame = pd.DataFrame({"E": pd.Categorical(levels, levels), "R": "x", "rt": 0.5})
        frame.to_parquet(tmp_path / f"{name}.parquet")
    assert list(emc.read_trials(tmp_path / "*").E.cat.categories) == ["speed", "accuracy"]


def test_wrong_paths(tmp_path):
    path = tmp_path / "a[1].csv"
    path.write_text("subjects,R,rt\n1,a,0.5")
    assert len(emc.read_trials(path)) == 1
    cases = {"twice": [path, path], "folder": tmp_path, "No file": tmp_path / "*.tsv", "empty": []}
    for message, given in cases.items():
        with pytest.raises(emc.DataError, match=message):
            emc.read_trials(given)
