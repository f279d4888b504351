"""A tagger from a Hugging Face token classifier."""

from collections.abc import Sequence

from . import _native
from ._arguments import Path, checked, checked_path, checked_strings, thread_count
from ._tagger import Tagger
from ._train import _Reporter


def import_model(
    classifier: Path,
    *,
    tag_names: Sequence[str] = (),
    scheme: str | None = None,
    tokenizer: str | None = None,
    context: bool = False,
    full_precision: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
) -> Tagger:
    """An ordinary tagger with the encoder, the head and the labels of a token classifier.

    Args:
        classifier: Its folder, or its name on Hugging Face, which is downloaded once.
        tag_names: The names of its outputs in order, in place of those in its `config.json`.
        scheme: The scheme that it was trained with, such as `bio` or `iob1`; by default it is
            told from the model.
        tokenizer: `char` or `word`; by default it is told from its vocabulary.
        context: Whether a document's sentences are read together, for one that was trained so.
        full_precision: Whether the encoder stays in `f32`, which is slower than int8.
        threads: As for `Tagger.load`.
        device: As for `Tagger.load`.
        verbose: Whether the download and the choices that are made are printed.
    """
    thread_count(threads)
    keywords = {
        "tag_names": checked_strings("tag_names", tag_names),
        "scheme": None if scheme is None else checked("scheme", scheme, str),
        "tokenizer": None if tokenizer is None else checked("tokenizer", tokenizer, str),
        "context": bool(context),
        "full_precision": bool(full_precision),
        "device": checked("device", device, str),
    }
    source = checked_path("the classifier", classifier)
    model = _native.import_model(source, keywords, _Reporter({"verbose": verbose}))
    return Tagger(model, threads, device)
