import numpy as np
import pandas as pd
import pytest

from semikernel import workflow
from semikernel.io.tables import read_table, write_table


def test_a_file_with_half_precision_numbers_is_labeled(tmp_path):
    """Embeddings are often stored so. Before version 26, pyarrow cannot count such values."""
    kinds = np.resize(["near", "far"], 60)
    x = np.random.default_rng(0).normal(10 * (kinds == "far")).astype(np.float16)
    labels = np.where(np.arange(60) < 10, kinds, None)
    pd.DataFrame({"x": x, "kind": labels}).to_parquet(tmp_path / "in.parquet")
    workflow.label(tmp_path / "in.parquet", target="kind", output=tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written["x"].dtype == np.float16
    assert written["kind_predicted"].tolist() == kinds.tolist()


@pytest.mark.parametrize("suffix", [".jsonl", ".xlsx"])
def test_half_precision_numbers_stay_numbers_in_other_formats(suffix, tmp_path):
    """Before version 21, pyarrow gives them as objects that these writers take for text."""
    pd.DataFrame({"x": np.float16([0.1, 9.87])}).to_parquet(tmp_path / "in.parquet")
    write_table(tmp_path / f"out{suffix}", read_table(tmp_path / "in.parquet"), {})
    written = read_table(tmp_path / f"out{suffix}").typed_cells
    assert written[:, 0].tolist() == np.float16([0.1, 9.87]).tolist()
