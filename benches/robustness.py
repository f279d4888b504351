"""Scores models on a test set as it is written, and as people and programs would rewrite it.

    python benches/robustness.py TEST MODEL...

TEST is a file of columns, in English words or in Chinese characters. Several models, such as those
of three seeds, give one mean. An entity is correct only if `tag` gives its very offsets.
"""

import argparse
import json
import re
import statistics
import subprocess
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate, cycle
from pathlib import Path

import machine
from corpora import Sentence, Span, f1, join_characters, read_columns, typeset

# A record's text with its entities, and a way to make other records of all those of a test set.
Text = tuple[str, list[Span]]
Rewriting = Callable[[list[Text]], list[Text]]


def respelt(spell: Callable[[str], list[str]]) -> Rewriting:
    """`spell` gives what becomes of each character of a text. No entity ends in a gap."""

    def rewrite(text: str, spans: list[Span]) -> Text:
        parts = spell(text)
        at = [0, *accumulate(map(len, parts))]
        ends = [
            start + len(part.rstrip(" \n\u00ad")) for start, part in zip(at, parts, strict=False)
        ]
        return "".join(parts), [(at[start], ends[end - 1], label) for start, end, label in spans]

    return lambda texts: [rewrite(*text) for text in texts]


def each_character(spell: Callable[[str], str]) -> Rewriting:
    return respelt(lambda text: [spell(c) for c in text])


def replaced(table: dict[str, str]) -> Rewriting:
    return each_character(lambda c: table.get(c, c))


def capitals_at(pattern: str, others: Callable[[str], str]) -> Rewriting:
    """A capital where each match ends."""

    def spell(text: str) -> list[str]:
        places = {match.end() - 1 for match in re.finditer(pattern, text)}
        return [c.upper() if i in places else others(c) for i, c in enumerate(text)]

    return respelt(spell)


def without_final_stop(texts: list[Text]) -> list[Text]:
    def cut(text: str, spans: list[Span]) -> Text:
        is_in_entity = any(end == len(text) for _, end, _ in spans)
        return text if is_in_entity else re.sub(r"(?<=.)[.。]$", "", text), spans

    return [cut(*text) for text in texts]


def joined(texts: list[Text], gap: str, count: int) -> list[Text]:
    """So many texts in each record."""
    records = []
    for first in range(0, len(texts), count):
        record, all_spans = "", []
        for text, spans in texts[first : first + count]:
            record += gap * bool(record)
            all_spans += [(len(record) + a, len(record) + b, label) for a, b, label in spans]
            record += text
        records.append((record, all_spans))
    return records


def paragraphs(texts: list[Text], gap: str) -> list[Text]:
    """Of the sentences that end in a stop, four in each."""
    return joined([text for text in texts if text[0].endswith((".", "。"))], gap, 4)


def names(texts: list[Text]) -> list[Text]:
    """Each entity as a text of its own."""
    return [(text[a:b], [(0, b - a, label)]) for text, spans in texts for a, b, label in spans]


def emphasised(texts: list[Text]) -> list[Text]:
    """Each entity in one of Markdown's marks."""
    marks = cycle([("**", "**"), ("_", "_"), ("`", "`"), ("[", "](https://example.com/a)")])

    def mark(text: str, spans: list[Span]) -> Text:
        marked, moved, done = "", [], 0
        for (start, end, label), (before, after) in zip(spans, marks, strict=False):
            marked += text[done:start] + before
            moved.append((len(marked), len(marked) + end - start, label))
            marked, done = marked + text[start:end] + after, end
        return marked + text[done:], moved

    return [mark(*text) for text in texts]


def wrap_words(text: str) -> list[str]:
    lines = textwrap.wrap(text, 72, break_long_words=False, break_on_hyphens=False)
    return list("\n".join(lines))


def wrap_characters(text: str) -> list[str]:
    return [c + "\n" * (i % 30 == 29) for i, c in enumerate(text)]


def as_typeset_by_a_pdf(text: str) -> list[str]:
    """With the ligatures of `fi` and `fl`, and a soft hyphen in each long word."""
    parts = list(text)
    for match in re.finditer(r"[a-z]{3}(?=[a-z]{4})", text):
        parts[match.end() - 1] += "\u00ad"
    for match in re.finditer(r"f[il]", text):
        parts[match.start() : match.end()] = [{"fi": "ﬁ", "fl": "ﬂ"}[match[0]], ""]
    return parts


def radicals() -> Iterator[tuple[str, str]]:
    """The Kangxi radicals, and those of the supplement that PDFs of simplified Chinese have."""
    for radical in map(chr, range(0x2F00, 0x2FD6)):
        yield unicodedata.normalize("NFKC", radical), radical
    yield from zip(
        "民西见贝车长门青韦页风飞马鱼鸟麦黄齐齿龙",
        "⺠⻄⻅⻉⻋⻓⻔⻘⻙⻚⻛⻜⻢⻥⻦⻨⻩⻬⻮⻰",
        strict=True,
    )


HALF_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
HALF_WIDTH |= dict(zip("。、“”‘’《》", ".,\"\"''<>", strict=True))
LOWER = each_character(str.lower)

ENGLISH: dict[str, Rewriting] = {
    "as written": list,
    "lower case": LOWER,
    "upper case": each_character(str.upper),
    "only the first letter a capital": capitals_at(r"^\W*\w", str.lower),
    "a capital in each word": capitals_at(r"(?<![\w’])\w", str),
    "no final stop": without_final_stop,
    "ligatures and soft hyphens": respelt(as_typeset_by_a_pdf),
    "entities marked up in Markdown": emphasised,
    "paragraphs": lambda texts: paragraphs(texts, " "),
    "paragraphs in lower case": lambda texts: LOWER(paragraphs(texts, " ")),
    "paragraphs wrapped at a fixed width": lambda t: respelt(wrap_words)(paragraphs(t, " ")),
    "a name alone on a line": names,
    "names in cells, between tabs": lambda texts: joined(names(texts), "\t", 4),
    "names in cells, between bars": lambda texts: joined(names(texts), " | ", 4),
}
CHINESE: dict[str, Rewriting] = {
    "as written": list,
    "radicals in place of characters": replaced(dict(radicals())),
    "half-width punctuation": replaced(HALF_WIDTH),
    "spaces in place of commas": replaced({"，": " ", "、": " "}),
    "a space after each character": each_character(lambda c: c + " "),
    "no final stop": without_final_stop,
    "entities marked up in Markdown": emphasised,
    "paragraphs": lambda texts: paragraphs(texts, ""),
    "paragraphs with half-width punctuation": lambda t: replaced(HALF_WIDTH)(paragraphs(t, "")),
    "paragraphs wrapped at a fixed width": lambda t: respelt(wrap_characters)(paragraphs(t, "")),
    "a name alone on a line": names,
    "names between spaces": lambda texts: joined(names(texts), " ", 4),
    "names in cells, between tabs": lambda texts: joined(names(texts), "\t", 4),
    "names in cells, between bars": lambda texts: joined(names(texts), " | ", 4),
}


def scores(
    sentences: list[Sentence], tag: Callable[[str], str], only: str = ""
) -> dict[str, float]:
    """The F1 of each rewriting that matches `only`. `tag` runs the model on JSON lines."""
    is_chinese = all(len(token) == 1 for sentence in sentences for token, _ in sentence)
    texts = [(join_characters if is_chinese else typeset)(sentence) for sentence in sentences]
    found = {}
    for name, rewrite in (CHINESE if is_chinese else ENGLISH).items():
        if re.search(only, name):
            records, gold = zip(*rewrite(texts), strict=True)
            answers = tag("".join(json.dumps({"text": record}) + "\n" for record in records))
            entities = (json.loads(line)["entities"] for line in answers.rstrip("\n").split("\n"))
            spans = ([(e["start"], e["end"], e["label"]) for e in own] for own in entities)
            found[name] = f1(gold, spans)
    return found


def print_table(columns: dict[str, list[dict[str, float]]]) -> None:
    """For each heading, the mean of the scores of its models."""
    rows = dict.fromkeys(name for models in columns.values() for name in models[0])
    table = [["Text", *columns], ["---"] * (len(columns) + 1)]
    for name in rows:
        values = ([100 * m[name] for m in models if name in m] for models in columns.values())
        table.append([name, *(f"{statistics.mean(v):.2f}" if v else "" for v in values)])
    print(*(f"| {' | '.join(line)} |" for line in table), sep="\n")


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    add = parser.add_argument
    add("test", type=Path)
    add("models", type=Path, nargs="+")
    add("--binary", type=Path, default=machine.ROOT / "target/release/bilstm-crf")
    add("--only", default="", metavar="REGEX", help="the rewritings to score; all by default")
    options = parser.parse_args()
    machine.require(options.binary)

    def of_model(model: Path) -> dict[str, float]:
        def tag(records: str) -> str:
            command = [options.binary, "tag", model, "--from", "jsonl"]
            return subprocess.check_output(command, input=records, encoding="utf-8")

        return scores(read_columns(options.test), tag, options.only)

    print_table({"F1": [of_model(model) for model in options.models]})


if __name__ == "__main__":
    main()
