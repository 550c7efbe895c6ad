import pyarrow.csv
import pytest

import whyrec as library


def test_a_table_gives_the_figures_of_the_command_in_a_readable_result(whyrec, file, home):
    result = library.evaluate(pyarrow.csv.read_csv(file), {"popular": {}, "sr": {"k": 3}, "pcc": {}}, n=5, threads=1)
    assert not home.exists()
    words = ("--method", "popular", "--method", "sr", "--set", "k=3", "-n", 5, "--json")
    runs = whyrec("evaluate", file, *words).json["runs"]
    assert [result[run["method"]].metrics for run in runs] == [run["metrics"] for run in runs]
    assert result.table()["ndcg"].to_pylist() == [run["metrics"]["ndcg"] for run in runs]
    lines = repr(result).splitlines()
    assert lines[0].startswith("Use sr.") and lines[1].startswith("The protocol is paper, because")
    assert lines[3].split() == ["metric", "popular", "sr"] and lines[-1].startswith("pcc was refused")


def test_a_bad_request_is_refused_before_the_data_is_read(tmp_path):
    with pytest.raises(library.InputError, match="Did you mean ibcf"):
        library.evaluate(tmp_path / "absent.csv", methods=["ibfc"])
