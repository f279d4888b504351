//! The sentences that several files have.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::corpus::Corpus;

/// A sentence is compared with the first so many files that have it, which keeps the work linear.
const MAX_HOLDERS: usize = 8;

/// For each two files that share sentences, a heading and those sentences. Of two or three files, the
/// pairs that share none are listed too.
pub fn shared_sentences(corpora: &[Corpus]) -> Vec<(String, Vec<String>)> {
    let mut pairs: BTreeMap<(usize, usize), Vec<String>> = BTreeMap::new();
    if corpora.len() < 2 {
        return Vec::new();
    } else if corpora.len() <= 3 {
        pairs.extend((0..corpora.len()).flat_map(|b| (0..b).map(move |a| ((b, a), Vec::new()))));
    }
    // For each wording, the files that have it, each with its first line there.
    let mut holders: FxHashMap<u64, Vec<(usize, usize)>> = FxHashMap::default();
    for (later, corpus) in corpora.iter().enumerate() {
        for sentence in corpus.sentences() {
            let holders = holders.entry(sentence.fingerprint()).or_default();
            for &(earlier, line) in holders.iter().filter(|(file, _)| *file != later) {
                let (name, other) = (corpus.name(), corpora[earlier].name());
                let start: String = sentence.text().chars().take(40).collect();
                let finding = format!("{name}:{} is {other}:{line}: {start}", sentence.line());
                pairs.entry((later, earlier)).or_default().push(finding);
            }
            if holders.len() < MAX_HOLDERS && holders.last().is_none_or(|(file, _)| *file != later)
            {
                holders.push((later, sentence.line()));
            }
        }
    }
    let heading = |(b, a): (usize, usize)| {
        format!("sentences of {} that {} has too", corpora[b].name(), corpora[a].name())
    };
    pairs.into_iter().map(|(pair, sentences)| (heading(pair), sentences)).collect()
}
