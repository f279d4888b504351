"""BERT, fine-tuned on CoNLL-2003."""

from pathlib import Path

import torch
import transformers

from corpora import Sentence
from timing import Turn, timed

from . import batches


def tagging(folder: Path, sentences: list[Sentence]) -> Turn:
    """From words to the best tag of each piece. It is not charged for loading the model."""
    name = str(folder) if folder.is_dir() else "dslim/bert-base-NER"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    cut = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForTokenClassification.from_pretrained(name).eval()
    chosen = [[[word for word, _ in s] for s in batch] for batch in batches(sentences, 32, 4)]

    @torch.inference_mode()
    def tag() -> None:
        for words in chosen:
            pieces = cut(words, is_split_into_words=True, padding=True, return_tensors="pt")
            model(**pieces).logits.argmax(-1)

    return timed(tag, sum(len(sentence) for batch in chosen for sentence in batch))
