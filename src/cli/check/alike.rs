//! Labels that may be slips for one another.

use std::collections::BTreeMap;

use crate::corpus::Corpus;
use crate::tags::Task;

/// A longer label is no slip for another, and comparing it would be slow.
const MAX_LABEL_BYTES: usize = 64;

struct CountedLabel<'a> {
    name: &'a str,
    count: usize,
    /// In lower case, and without what parts its words.
    plain: String,
}

pub fn alike_labels(corpora: &[Corpus]) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for corpus in corpora {
        for (name, count) in corpus.types().iter().zip(corpus.type_counts()) {
            *counts.entry(name).or_default() += count;
        }
    }
    let mut labels = Vec::new();
    for (name, count) in counts.into_iter().filter(|(name, _)| name.len() <= MAX_LABEL_BYTES) {
        labels.push(CountedLabel {
            name,
            count,
            plain: name.to_lowercase().replace(['-', '_', ' '], ""),
        });
    }
    let are_spans = corpora.iter().all(|corpus| corpus.task() == Task::Spans);
    let mut findings = Vec::new();
    for (i, b) in labels.iter().enumerate() {
        for a in labels[..i].iter().filter(|a| look_alike(a, b, are_spans)) {
            findings.push(format!("{:?} ({}) and {:?} ({})", a.name, a.count, b.name, b.count));
        }
    }
    findings
}

/// Whether one label may be a slip for the other. Parts of speech such as `NN` and `NNS` differ
/// by little, so of two such labels one must be very rare.
fn look_alike(a: &CountedLabel, b: &CountedLabel, are_spans: bool) -> bool {
    if a.plain == b.plain {
        return true;
    }
    let is_one_rare = a.count.min(b.count) <= 2 && a.count.max(b.count) >= 100;
    let (short, long) =
        if a.plain.len() <= b.plain.len() { (&a.plain, &b.plain) } else { (&b.plain, &a.plain) };
    if short.chars().count() < 3 || !(are_spans || is_one_rare) {
        return false;
    }
    let is_abbreviation =
        are_spans && long.starts_with(short) && long.chars().all(char::is_alphabetic);
    let is_as_long = long.chars().count().abs_diff(short.chars().count()) <= 1;
    // Short names that start otherwise, such as `DNA` and `RNA`, are other words.
    let starts_alike = short.chars().next() == long.chars().next() || short.len() > 4;
    let is_typo = is_as_long && starts_alike && strsim::osa_distance(short, long) == 1;
    // Chunks such as `ADJP` and `ADVP` differ by a letter too, but a typo is much the rarer.
    is_abbreviation || is_typo && a.count.min(b.count) <= (a.count.max(b.count) / 10).max(20)
}
