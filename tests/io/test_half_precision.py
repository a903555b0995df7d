import numpy as np
import pandas as pd

from semikernel import workflow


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
