//! A user's regular expression, matched in time that is linear in the text.

use std::error::Error as _;
use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

/// The most bytes of a pattern as it is written, and as an automaton.
const MAX_SOURCE_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// One search is linear, but may read to the end of the text for a short match, so all of them
/// together would be quadratic. Each therefore reads only twice this many bytes.
const MAX_MATCH_BYTES: usize = 1024;

pub(super) struct Pattern(Regex);

impl Pattern {
    /// Compiles it, or says what is wrong with it.
    pub fn new(source: &str, ignores_case: bool) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("is longer than the limit of {MAX_SOURCE_BYTES} bytes"));
        }
        let built = Regex::builder()
            .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .syntax(syntax::Config::new().case_insensitive(ignores_case))
            .build(source);
        let regex = built.map_err(|error| match error.size_limit() {
            Some(_) => format!(
                "compiles to more than the limit of {} MiB; lower its counts, or write [A-Za-z0-9] \
                 for \\w",
                MAX_COMPILED_BYTES >> 20
            ),
            None => {
                let cause = error.source().map_or(error.to_string(), ToString::to_string);
                // The lines before the last draw the pattern again.
                let cause = cause.lines().last().unwrap_or_default();
                format!("is not valid: {}", cause.trim_start_matches("error: "))
            }
        })?;
        if regex.is_match("") {
            return Err("matches an empty text; write + for *".to_owned());
        }
        Ok(Self(regex))
    }

    /// The bytes of its matches, from the left, with no overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut matches = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let end = text.len().min(start + 2 * MAX_MATCH_BYTES);
            let found = self.0.search(&regex_automata::Input::new(text).range(start..end));
            match found.map(|found| found.range()) {
                // It may be cut short. The next window has all of it.
                Some(found) if end < text.len() && found.start >= start + MAX_MATCH_BYTES => {
                    start += MAX_MATCH_BYTES;
                }
                Some(found) if found.is_empty() => start = found.end + 1,
                Some(found) => {
                    start = found.end;
                    matches.push(found);
                }
                None if end == text.len() => break,
                None => start += MAX_MATCH_BYTES,
            }
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::seq::IndexedRandom;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn windows_give_the_matches_of_one_search_over_the_whole_text() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let long = "和".repeat(300);
        let parts = ["12", "7", "ab", " ", "茶", "-", &long];
        for source in [r"\d+", r"\b[a-z]+\d\b", r"^\S+|\S$", r"茶-?\d*", r"\d和+"] {
            let text: String = (0..300).map(|_| *parts.choose(rng).unwrap()).collect();
            let text = text.replace(&long.repeat(2), &long).replace("和和和和", "和");
            let pattern = Pattern::new(source, false).unwrap();
            let whole = Vec::from_iter(pattern.0.find_iter(&text).map(|found| found.range()));
            assert!(text.len() > 4 * MAX_MATCH_BYTES && !whole.is_empty(), "{source}");
            assert_eq!(pattern.find(&text), whole, "{source}");
        }
    }
}
