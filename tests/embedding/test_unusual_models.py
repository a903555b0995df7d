"""A text model that is unusual or incomplete either works or is refused in one plain line."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from tiny_models import SIZES, pet_texts, save_encoder, save_transformer

import semikernel as sk
from semikernel.cli import main
from semikernel.core.errors import InputError
from semikernel.embedding import TextEmbedder, networks

TEXTS = ["a cat", "a dog naps", "a cat naps " * 200]


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr(networks, "has_fast_bfloat16", lambda _: False)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def without_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


def with_few_words(folder):
    config = transformers.BertConfig(intermediate_size=8, **SIZES | {"vocab_size": 6})
    transformers.BertModel(config).save_pretrained(folder)


def with_own_code(folder):
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.A", "AutoModel": "own.B"})


FAULTS = {
    "no tokenizer": (without_tokenizer, "has no tokenizer.json"),
    "no vocabulary": (lambda f: (f / "tokenizer.json").unlink(), "has no tokenizer.json"),
    "damaged tokenizer": (lambda f: (f / "tokenizer.json").write_text("{"), "Cannot load"),
    "another model's tokenizer": (with_few_words, "Cannot run"),
    "own code": (with_own_code, "needs code of its own"),
    "unknown type": (lambda f: edit_config(f, model_type="own"), "Cannot load .* `own`"),
    "no config": (lambda f: (f / "config.json").unlink(), "Cannot load .*model"),
    "another model's config": (lambda f: edit_config(f, hidden_size=8), "do not fit"),
}


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_model_is_refused(tmp_path, fault, tune):
    spoil, message = FAULTS[fault]
    save_encoder(tmp_path / "model")
    spoil(tmp_path / "model")
    with pytest.raises(InputError, match=message) as refusal:
        TextEmbedder(str(tmp_path / "model"), tune=tune).fit(*pet_texts(8))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["GPT2Model", "RobertaModel", "T5EncoderModel"])
def test_no_kind_of_model_runs_without_its_tokenizer(tmp_path, kind):
    cls = getattr(transformers, kind)
    cls(cls.config_class(**SIZES, intermediate_size=8, d_ff=8)).save_pretrained(tmp_path / "model")
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        TextEmbedder(str(tmp_path / "model")).fit(TEXTS)


def test_a_tokenizer_of_bytes_needs_no_vocabulary(tmp_path):
    config = transformers.T5Config(**SIZES | {"vocab_size": 384}, d_ff=8)
    transformers.T5EncoderModel(config).save_pretrained(tmp_path / "model")
    transformers.ByT5Tokenizer().save_pretrained(tmp_path / "model")
    vectors = TextEmbedder(str(tmp_path / "model")).fit_transform(["cat", "dog"])
    assert not np.allclose(*vectors)


def test_the_command_line_gives_the_cause(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_encoder(tmp_path / "model")
    with_own_code(tmp_path / "model")
    texts, pets = pet_texts(40)
    pets[10:] = None
    pd.DataFrame({"text": texts, "pet": pets}).to_csv("pets.csv", index=False)
    with pytest.raises(SystemExit) as stop:
        main(["label", "pets.csv", "--target", "pet", "--embed", "--text-model", "model"])
    assert stop.value.code == 1
    assert "model needs code of its own" in capsys.readouterr().err


def xlnet():
    sizes = {
        "vocab_size": SIZES["vocab_size"],
        "d_model": 16,
        "n_layer": 2,
        "n_head": 2,
        "d_inner": 16,
    }
    return transformers.XLNetModel(transformers.XLNetConfig(**sizes))


def short_roberta(n_positions=130):
    sizes = SIZES | {"pad_token_id": 1, "num_hidden_layers": 2, "intermediate_size": 8}
    config = transformers.RobertaConfig(max_position_embeddings=n_positions, **sizes)
    return transformers.RobertaModel(config)


def short_bert():
    config = transformers.BertConfig(max_position_embeddings=130, intermediate_size=8, **SIZES)
    return transformers.BertModel(config)


@pytest.mark.parametrize(
    ("make", "length"), [(xlnet, 512), (short_roberta, 128), (short_bert, 130)]
)
@torch.inference_mode()
def test_a_text_is_read_as_far_as_the_model_has_positions(tmp_path, make, length):
    model = make().eval()
    folder = save_transformer(tmp_path / "model", model)
    tokenize = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = (tokenize(t, truncation=True, max_length=length, return_tensors="pt") for t in TEXTS)
    means = torch.cat([model(**one).last_hidden_state.mean(dim=1) for one in tokens])
    expected = torch.nn.functional.normalize(means)
    np.testing.assert_allclose(TextEmbedder(folder).fit_transform(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("make", [xlnet, lambda: short_roberta(20)], ids=["xlnet", "roberta"])
def test_such_a_model_can_be_tuned(tmp_path, make):
    folder = save_transformer(tmp_path / "model", make())
    texts, pets = pet_texts(8)
    texts[0] = TEXTS[-1]
    tuned = TextEmbedder(folder, tune=True).fit_transform(texts, pets)
    assert not np.allclose(tuned, TextEmbedder(folder).fit_transform(texts), atol=1e-3)


def test_a_transformer_in_a_subfolder(tmp_path):
    folder = tmp_path / "model"
    save_encoder(folder / "0_Transformer")
    (folder / "0_Transformer/sentence_bert_config.json").write_text('{"max_seq_length": 4}')
    (folder / "1_Pooling").mkdir()
    pooling = {"word_embedding_dimension": 16, "pooling_mode_max_tokens": True}
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    modules = [
        {"name": kind, "path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for number, kind in enumerate(["Transformer", "Pooling"])
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    peer = SentenceTransformer(str(folder), local_files_only=True)
    embedder = TextEmbedder(str(folder)).fit(TEXTS)
    expected = peer.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embedder.transform(TEXTS), expected, atol=1e-5)

    sk.save(embedder, tmp_path / "embedder.skm")
    shutil.rmtree(folder / "0_Transformer")
    save_encoder(folder / "0_Transformer", "roberta")
    with pytest.raises(InputError, match="not those that this model was fitted with"):
        sk.load(tmp_path / "embedder.skm").transform(["a new cat"])
