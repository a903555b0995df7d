import numpy as np
import pandas as pd
import pytest
from contracts.samples import blobs

from semikernel.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    assert not stop.value.code


def test_label_saves_a_network_that_predict_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, partial = blobs()
    names = np.array(["ant", "bee", "cat", ""])
    table = pd.DataFrame(X, columns=list("abcd")).assign(site=["north", "south"] * 45)
    table.to_csv("new.csv", index=False)
    table.assign(kind=names[partial]).to_csv("rows.csv", index=False)
    run("label", "rows.csv", "-t", "kind", "--method", "neural", "-o", "a.csv", "--model", "m.skm")
    run("predict", "m.skm", "new.csv", "-o", "b.csv")
    for output in ("a.csv", "b.csv"):
        assert pd.read_csv(output)["kind_predicted"].tolist() == names[y].tolist()
