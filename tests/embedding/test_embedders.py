"""With the real default models, which the first run downloads."""

import pickle
import shutil
import stat
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from sklearn import config_context
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import semikernel as sk
from semikernel.core.errors import InputError
from semikernel.embedding import ImageEmbedder, TextEmbedder, embedders
from semikernel.embedding.hub import download, locate
from semikernel.embedding.networks import Network
from semikernel.encoding import TableEncoder

TEXTS = ["The cat sleeps on the sofa.", "A kitten naps on a couch", "Shares fell. " * 400]


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that goes through a network."""
    sizes, call = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda n, x: sizes.append(len(x)) or call(n, x))
    return sizes


@pytest.fixture
def photos():
    return load_sample_images().filenames


def tiny_model(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def cosines(vectors, expected):
    return torch.cosine_similarity(torch.tensor(vectors), expected).numpy()


@torch.inference_mode()
def test_texts_get_the_mean_of_their_tokens():
    embedder = TextEmbedder()
    vectors = embedder.fit_transform([*TEXTS, None, " "])
    folder = locate(embedder.model)
    model = transformers.AutoModel.from_pretrained(folder)
    tokenize = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = (tokenize(t, truncation=True, max_length=256, return_tensors="pt") for t in TEXTS)
    expected = torch.cat([model(**one).last_hidden_state.mean(dim=1) for one in tokens])
    assert cosines(vectors[:3], expected).min() > 0.999
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 1, 0, 0], atol=1e-6)
    assert vectors[0] @ vectors[1] > 0.6 > 0.2 > vectors[0] @ vectors[2]


@torch.inference_mode()
def test_images_get_the_models_pooled_output(photos):
    embedder = ImageEmbedder()
    vectors = embedder.fit_transform(photos)
    folder = locate(embedder.model)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = processor([Image.open(path) for path in photos], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**inputs).pooler_output
    assert cosines(vectors, expected).min() > 0.995


def test_the_cache_goes_by_content(tmp_path, photos, batches, cache):
    paths = [shutil.copy(photos[0], tmp_path / name) for name in ("a.jpg", "b.jpg")]
    embedder = ImageEmbedder().fit(paths)
    first = ImageEmbedder(root=str(tmp_path)).fit_transform(["a.jpg", "b.jpg"])
    assert batches == [1]
    shutil.copy(photos[1], paths[1])
    second = embedder.transform(paths)
    assert batches == [1, 1]
    np.testing.assert_array_equal(second[0], first[1])
    assert second[0] @ second[1] < 0.5
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_an_interrupted_run_resumes(monkeypatch, batches):
    def interrupted(items, *_):
        yield next(items)
        raise KeyboardInterrupt

    texts = [f"text {number}" for number in range(40)]
    with monkeypatch.context() as patch:
        patch.setattr(embedders, "track", interrupted)
        with pytest.raises(KeyboardInterrupt):
            TextEmbedder().fit(texts)
    TextEmbedder().fit(texts)
    assert batches == [32, 8]


def test_unreadable_images_are_named_and_get_zeros(tmp_path, photos):
    (tmp_path / "cut.jpg").write_bytes(Path(photos[0]).read_bytes()[:3000])
    Image.new("LA", (3, 1)).save(tmp_path / "speck.png")
    with pytest.warns(UserWarning, match="Cannot read") as notes:
        vectors = ImageEmbedder(root=str(tmp_path)).fit_transform(
            ["cut.jpg", "speck.png", "no.png"]
        )
    assert vectors.any(axis=1).tolist() == [False, True, False]
    assert ["cut.jpg" in str(notes[0].message), "no.png" in str(notes[1].message)] == [True, True]
    with pytest.raises(ValueError, match="no image that can be read"):
        ImageEmbedder().fit([tmp_path / "cut.jpg"])


def test_a_saved_embedder_gives_the_same_vectors_and_never_downloads(tmp_path, monkeypatch):
    embedder = TextEmbedder().fit(TEXTS[:1])
    sk.save(embedder, tmp_path / "embedder.skm")
    for copy in (sk.load(tmp_path / "embedder.skm"), pickle.loads(pickle.dumps(embedder))):
        np.testing.assert_array_equal(copy.transform(TEXTS[:2]), embedder.transform(TEXTS[:2]))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(FileNotFoundError, match="pass `embed=True`"):
        sk.load(tmp_path / "embedder.skm").transform(["something new"])
    assert not (tmp_path / "hub").exists()


def test_without_the_network_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(OSError, match="name a folder that holds it"):
        TextEmbedder().fit(TEXTS)


def test_a_damaged_cache_is_named(cache):
    TextEmbedder().fit(TEXTS[:1])
    (file,) = cache.iterdir()
    file.write_bytes(b"not a database" * 100)
    with pytest.raises(OSError, match=f"{file.name}.*Delete that file"):
        TextEmbedder().fit(TEXTS[:1])


def test_a_pipeline_can_ask_for_frames():
    texts = pd.Series(TEXTS[:2], index=[7, 3])
    pipeline = make_pipeline(TextEmbedder(), StandardScaler()).set_output(transform="pandas")
    frame = pipeline.fit_transform(texts)
    assert (frame.index.tolist(), frame.columns[-1]) == ([7, 3], "textembedder383")
    expected = TableEncoder({"text": TextEmbedder()}).fit_transform(texts.to_frame("text"))
    with config_context(transform_output="pandas"):
        found = TableEncoder({"text": TextEmbedder()}).fit_transform(texts.to_frame("text"))
    np.testing.assert_array_equal(found, expected)


def test_a_device_is_chosen_checked_and_left_behind(tmp_path):
    with pytest.raises(ValueError, match='no device "cuda:99"'):
        TextEmbedder(device="cuda:99").fit(TEXTS)
    embedder = TextEmbedder(device=torch.device("cpu")).fit(TEXTS[:1])
    sk.save(embedder.set_params(device=torch.device("cuda:99")), tmp_path / "embedder.skm")
    assert sk.load(tmp_path / "embedder.skm").transform(TEXTS[1:2]).any()


def test_a_full_device_is_explained(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB")

    monkeypatch.setattr(torch.nn.Linear, "forward", full)
    with pytest.raises(ValueError, match=r'ran out of memory.*`device="cpu"`'):
        TextEmbedder().fit(TEXTS)


class TestPartialCopies:
    """`from_pretrained` leaves a copy in the Hub's cache without the model's length or pooling."""

    @pytest.fixture
    def copy(self, tmp_path, monkeypatch):
        whole = download(TextEmbedder().model)
        repository = tmp_path / "hub" / whole.parents[1].name
        shutil.copytree(whole.parents[1] / "refs", repository / "refs")
        (folder := repository / "snapshots" / whole.name).mkdir(parents=True)
        for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            (folder / name).symlink_to(whole / name)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        return folder, whole

    def test_it_is_completed_and_then_needs_no_network(self, copy, monkeypatch):
        embedder = TextEmbedder().fit(TEXTS[:1])
        assert "1_Pooling/config.json" in embedder.files_
        assert embedder.fingerprint_ == TextEmbedder(str(copy[1])).fit(TEXTS[:1]).fingerprint_
        asked = []
        monkeypatch.setattr("huggingface_hub.HfApi.repo_info", lambda *a, **k: asked.append(k))
        TextEmbedder().fit(TEXTS[:1])
        assert not asked

    def test_offline_it_serves_only_if_it_says_how_it_is_used(self, copy, monkeypatch):
        folder, whole = copy
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        with pytest.raises(OSError, match="may lack some of its settings"):
            TextEmbedder().fit(TEXTS[:1])
        shutil.copy(whole / "modules.json", folder)
        with pytest.raises(ValueError, match=r"config\.json is missing"):
            TextEmbedder().fit(TEXTS[:1])
        shutil.copytree(whole / "1_Pooling", folder / "1_Pooling")
        saved = pickle.dumps(TextEmbedder().fit(TEXTS[:1]))
        (folder / "notes.json").write_text("{}")  # files that come later do not disturb it
        assert pickle.loads(saved).transform(TEXTS[1:2]).any()


class TestLocalModels:
    SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    SIZES |= {"num_attention_heads": 1}

    @pytest.fixture
    def classifier(self, tmp_path):
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**self.SIZES))
        return tiny_model(tmp_path / "vit", model, transformers.ViTImageProcessorPil())

    def test_a_pooler_without_weights_is_not_used(self, classifier, photos, cache):
        first = ImageEmbedder(classifier).fit_transform(photos)
        shutil.rmtree(cache)
        np.testing.assert_array_equal(ImageEmbedder(classifier).fit_transform(photos), first)

    def test_the_image_half_of_clip_is_used(self, tmp_path, photos):
        config = transformers.CLIPConfig(text_config=self.SIZES, vision_config=self.SIZES)
        processor = transformers.CLIPImageProcessorPil()
        folder = tiny_model(tmp_path / "clip", transformers.CLIPModel(config), processor)
        assert ImageEmbedder(folder).fit_transform(photos).shape == (2, 8)

    def test_a_model_that_changed_is_refused(self, classifier, photos, tmp_path):
        sk.save(ImageEmbedder(classifier).fit(photos[:1]), tmp_path / "embedder.skm")
        other = transformers.ViTForImageClassification(transformers.ViTConfig(**self.SIZES))
        other.save_pretrained(classifier)
        with pytest.raises(ValueError, match="not those that this model was fitted with"):
            sk.load(tmp_path / "embedder.skm").transform(photos)

    def test_damaged_weights_are_named(self, classifier, photos, tmp_path):
        (tmp_path / "vit" / "model.safetensors").write_bytes(b"cut short")
        with pytest.raises(ValueError, match="damaged"):
            ImageEmbedder(classifier).fit(photos)

    def test_a_model_of_the_wrong_kind_is_refused(self, classifier, photos):
        with pytest.raises(ValueError, match="not a text model"):
            TextEmbedder(classifier).fit(TEXTS)
        with pytest.raises(ValueError, match="not an image model"):
            ImageEmbedder(TextEmbedder().model).fit(photos)

    @pytest.mark.skipif(find_spec("timm") is not None, reason="needs timm to be absent")
    def test_a_library_that_the_model_needs_is_named(self, tmp_path, classifier, photos):
        (tmp_path / "vit" / "config.json").write_text('{"pretrained_cfg": {}}')
        with pytest.raises(InputError, match=r"Cannot load .* the timm library.*Install that"):
            ImageEmbedder(classifier).fit(photos)

    def test_neither_code_nor_pickles_are_loaded(self, tmp_path, classifier, photos):
        folder = tmp_path / "vit"
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        (folder / "config.json").write_text(
            '{"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}'
        )
        with pytest.raises(ValueError, match="code"):
            ImageEmbedder(classifier).fit(photos)
        assert not (tmp_path / "ran").exists()
        (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
        with pytest.raises(ValueError, match="pickled weights"):
            ImageEmbedder(classifier).fit(photos)


def test_an_embedded_text_keeps_its_spelling_beside_its_meaning():
    table = pd.DataFrame({"text": [*TEXTS[:2], "NA"]})
    encoder = TableEncoder({"text": TextEmbedder()}).fit(table)
    spelling, meaning = encoder.groups_
    assert (spelling.kind, meaning.kind) == ("text", "vector")
    expected = TextEmbedder().fit_transform([*TEXTS[:2], None])
    np.testing.assert_array_equal(encoder.transform(table)[:, meaning.start :], expected)
