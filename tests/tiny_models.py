"""Tiny models with random weights, and texts that they can learn."""

import numpy as np
import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", "a", "cat", "dog", "naps"]
FILLERS = [f"w{number}" for number in range(20)]
SIZES = {"vocab_size": len(WORDS + FILLERS), "hidden_size": 8, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "pad_token_id": 0}


def save_transformer(folder, model):
    model.save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(WORDS + FILLERS)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    return str(folder)


def save_encoder(folder, model_type="bert"):
    sizes = SIZES | {"hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 32}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(model_type, **sizes)
        return save_transformer(folder, transformers.AutoModel.from_config(config))


def save_image_model(folder):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.ViTModel(transformers.ViTConfig(num_attention_heads=2, **sizes))
    model.save_pretrained(folder)
    transformers.ViTImageProcessorPil().save_pretrained(folder)


def pet_texts(n, seed=0):
    """Texts of random words, one of which is "cat" or "dog"; and that word."""
    random = np.random.default_rng(seed)
    pets = np.resize(["cat", "dog"], n).astype(object)
    words = ([pet, *random.choice(FILLERS, random.integers(3, 7))] for pet in pets)
    return np.array([" ".join(random.permutation(text)) for text in words], object), pets
