mod files;
mod properties;

use super::options::ReadOptions;
use crate::corpus::Corpus;
use crate::error::Result;

fn read_as(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Corpus> {
    Corpus::from_reader(bytes.as_ref(), name, options)
}

/// The sentences, with ` | ` between them and each span as `[tokens TYPE]`.
fn outline(corpus: &Corpus) -> String {
    let sentences = corpus.sentences().iter().map(|sentence| {
        let mut tokens: Vec<String> = sentence.tokens().map(String::from).collect();
        for span in corpus.spans(sentence) {
            tokens[span.start].insert(0, '[');
            tokens[span.end - 1] += &format!(" {}]", corpus.types()[span.label]);
        }
        tokens.join(" ")
    });
    Vec::from_iter(sentences).join(" | ")
}
