"""Texts and images as vectors, through pretrained networks. Needs the extra `embed`."""

from semikernel.embedding.embedders import Embedder, ImageEmbedder
from semikernel.embedding.text import TextEmbedder

__all__ = ["Embedder", "ImageEmbedder", "TextEmbedder"]
