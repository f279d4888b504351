//! What a file may be, if it is not a token a line.

use super::layout::{Layout, Sample};
use crate::formats::{FORMATS, prose, table, word_pos};
use crate::tags::is_span_tag;
use crate::text::is_unspaced;

/// Advice for a file that could pass for columns, but plainly is something else.
pub(super) fn certain(text: &str) -> Option<&'static str> {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(4).collect();
    let opens_json = ["{\"", "[{\"", "[\"", "[[\""].iter().any(|open| start.starts_with(open));
    if opens_json && text.contains("\":") {
        return Some("if this is JSON, give --from jsonl");
    }
    let widest = text.lines().map(|line| line.split_whitespace().count()).max().unwrap_or(0);
    let has_gaps = text.trim().lines().any(|line| line.trim().is_empty());
    let has_pairs = match word_pos::separator(text) {
        Some('/') => widest > 1,
        // Columns may have such fields too, as in `w_1 T_2`.
        Some(_) => widest > 2 && !has_gaps && !text.contains('\t'),
        None => false,
    };
    if has_pairs {
        return Some("if these are word/pos pairs, give --from word-pos");
    }
    None
}

/// Advice for a file whose rows are uneven, unless they look like columns with a few slips.
pub(super) fn likely(text: &str, sample: &Sample, layout: &Layout) -> Option<&'static str> {
    let (width, _) = layout.width?;
    let fitting = sample.rows.iter().filter(|row| row.fields.len() == width).count();
    let has_tags = width > 1 && sample.share(layout.tag, is_span_tag) > 0.5;
    let mostly_fits = sample.has_sentence_of_width(width) && 2 * fitting > sample.rows.len();
    if table::is_csv(text) {
        Some("if this is CSV, give --from csv")
    } else if has_tags || (width > 1 && mostly_fits) {
        None
    } else if is_segmented(text) {
        Some("if this is text with spaces between its words, give --from segmented")
    } else {
        Some(FORMATS)
    }
}

/// Why even rows are still no tokens with tags.
pub(super) fn implausible(sample: &Sample, layout: &Layout) -> Option<String> {
    let column = |c: usize| (c, sample.column(c));
    if let Some(fault) = prose::refusal(column(layout.token), column(layout.tag)) {
        return Some(fault);
    }
    // As in `1-2` or `0:14`.
    let is_position = |value: &str| {
        value.contains(['-', ':'])
            && value.split(['-', ':']).all(|part| part.parse::<u32>().is_ok())
    };
    let has_other_columns = layout.width.is_some_and(|(width, _)| width > 2);
    if has_other_columns && sample.rows.len() > 1 && sample.share(layout.token, is_position) > 0.9 {
        return Some(format!("column {} holds positions, not tokens; {FORMATS}", layout.token + 1));
    }
    None
}

/// Whether it is short words of a script such as Chinese, several on a line.
fn is_segmented(text: &str) -> bool {
    let words = text.split_whitespace().count();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    let characters = text.chars().filter(|c| !c.is_whitespace()).count();
    let unspaced = text.chars().filter(|&c| is_unspaced(c)).count();
    words > 2 * lines && characters <= 6 * words && 3 * unspaced > 2 * characters
}
