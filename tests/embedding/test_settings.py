"""Small random models, saved by Sentence Transformers, must give that library's vectors."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tiny_models import SIZES, save_transformer

import semikernel as sk
from semikernel.embedding import TextEmbedder, hub, networks
from semikernel.embedding.settings import POOLING_FLAGS

TEXTS = ["a cat", "A Dog naps", "a dog naps a cat naps " * 9]
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr(networks, "has_fast_bfloat16", lambda _: False)


@pytest.fixture
def make(tmp_path):
    bert = transformers.BertModel(transformers.BertConfig(intermediate_size=8, **SIZES))
    base = save_transformer(tmp_path / "base", bert)

    def make(*later, **settings):
        first = modules.Transformer(base, max_seq_length=20)
        SentenceTransformer(modules=[first, *later], **settings).save(
            str(tmp_path / "model"), create_model_card=False
        )
        return tmp_path / "model"

    return make


def assert_same_vectors(folder, prompt=None):
    peer = SentenceTransformer(str(folder), local_files_only=True)
    expected = peer.encode(TEXTS, prompt=prompt, normalize_embeddings=True)
    found = TextEmbedder(str(folder), prompt=prompt).fit_transform(TEXTS)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_with_a_prompt(make, include_prompt):
    folder = make(modules.Pooling(8, [*POOLING_FLAGS][::-1], include_prompt), **PROMPT)
    for prompt in (None, "", "a dog "):  # one cache must keep these apart
        assert_same_vectors(folder, prompt)


def test_the_modules_after_the_pooling(make):
    norm = modules.LayerNorm(6)
    torch.nn.init.normal_(norm.norm.weight)
    head = [modules.Dense(8, 6, use_residual=True), modules.Normalize(), modules.Dropout(0.5)]
    head += [modules.Dense(6, 6, False, torch.nn.GELU(), use_residual=True), norm]
    assert_same_vectors(make(modules.Pooling(8), *head, truncate_dim=5))


def test_older_settings_and_a_change_in_a_subfolder(make, tmp_path):
    folder = make(modules.Pooling(8))
    older = {"max_seq_length": 9, "do_lower_case": True}
    (folder / "sentence_bert_config.json").write_text(json.dumps(older))
    sk.save(TextEmbedder(str(folder)).fit(TEXTS), tmp_path / "embedder.skm")
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}
    (folder / "1_Pooling/config.json").write_text(json.dumps(flags | {"embedding_dimension": 8}))
    assert_same_vectors(folder)
    with pytest.raises(ValueError, match="not those that this model was fitted with"):
        sk.load(tmp_path / "embedder.skm").transform(["a new cat"])


@pytest.mark.parametrize("kind", ["GPT2LMHeadModel", "LlamaForCausalLM", "T5EncoderModel"])
def test_models_without_settings(tmp_path, kind):
    cls = getattr(transformers, kind)
    config = cls.config_class(**SIZES, intermediate_size=8, d_ff=8)
    assert_same_vectors(save_transformer(tmp_path / "model", cls(config)))


def test_what_cannot_be_followed_is_refused(make):
    with pytest.raises(ValueError, match="made of Transformer, CNN, Pooling"):
        TextEmbedder(str(make(modules.CNN(8, 4), modules.Pooling(12)))).fit(TEXTS)
    folder = make(modules.Pooling(8), modules.Dense(8, 4))
    (folder / "2_Dense/model.safetensors").rename(folder / "2_Dense/pytorch_model.bin")
    with pytest.raises(ValueError, match="pickled weights"):
        TextEmbedder(str(folder)).fit(TEXTS)


def test_an_embedder_of_format_1_keeps_its_vectors(make):
    """It knew only the top folder's files, and took the mean whatever the settings said."""
    folder = make(modules.Pooling(8, "max"), modules.Dense(8, 4), **PROMPT)
    TextEmbedder(str(folder)).fit(TEXTS)
    old = TextEmbedder(str(folder))
    old.revision_, old.n_dimensions_ = None, 8
    old.fingerprint_ = hub.fingerprint(folder, hub.model_files(folder, with_modules=False))
    plain = SentenceTransformer(modules=[modules.Transformer(str(folder)), modules.Pooling(8)])
    expected = plain.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(old.transform(TEXTS), expected, atol=1e-5)


def test_the_released_file_still_finds_its_network():
    encoder = sk.load(Path(__file__).parents[1] / "io/format_1/TableEncoder-embedders.skm")
    old = next(column.embedder_ for column in encoder.encoders_ if hasattr(column, "embedder_"))
    old.download()
    np.testing.assert_allclose(old.transform(TEXTS), TextEmbedder().fit_transform(TEXTS), atol=1e-5)
