//! Counts and users' text, as messages show them.

/// `1 token`, `2,000 tokens`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The start of a user's text, in quotes, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A user's text with its control characters escaped, so that a terminal only shows it.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// The cells that a name takes on a terminal, where a Chinese character takes two.
pub(crate) fn display_width(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
