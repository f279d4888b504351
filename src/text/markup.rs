//! The marks with which Markdown and HTML format a text. They are not part of what it says.

use std::ops::Range;

use super::characters::{is_latin, is_line_break};

const EMPHASIS: [char; 4] = ['*', '_', '`', '~'];
const INLINE_TAGS: [&str; 7] = ["b", "i", "u", "em", "strong", "mark", "code"];

/// The bytes of the marks of emphasis, code, links and headings, in order. A link's address is text.
pub(crate) fn find_markup(text: &str) -> Vec<Range<usize>> {
    let mut marks = Vec::new();
    if !text.bytes().any(|byte| b"*_`~[<#".contains(&byte)) {
        return marks;
    }
    // Of each kind of emphasis, the run that is open. A pair is on one line.
    let mut open_runs: [Option<Range<usize>>; EMPHASIS.len()] = Default::default();
    let mut open_bracket = None;
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let run = || at..text.len() - rest.trim_start_matches(c).len();
        let mut end = at + c.len_utf8();
        if let Some(kind) = EMPHASIS.iter().position(|&mark| mark == c) {
            let run = run();
            end = run.end;
            let after = &text[end..];
            let closes = |open: &mut Range<usize>| {
                open.len() == run.len() && flanks(before.chars().next_back(), after.chars().next())
            };
            if let Some(open) = open_runs[kind].take_if(closes) {
                marks.extend([open, run]);
            } else if flanks(after.chars().next(), before.chars().next_back())
                && (c != '~' || run.len() == 2)
            {
                open_runs[kind] = Some(run);
            }
        } else if c == '[' {
            open_bracket = Some(at..end);
        } else if c == ']' {
            let open = open_bracket.take().filter(|_| rest.starts_with("]("));
            marks.extend(open.into_iter().flat_map(|open| [open, at..end]));
        } else if c == '<' {
            marks.extend(tag_length(rest).map(|length| at..at + length));
        } else if c == '#' && before.chars().next_back().is_none_or(is_line_break) {
            end = run().end;
            marks.extend(text[end..].starts_with(' ').then_some(at..end));
        } else if is_line_break(c) {
            (open_runs, open_bracket) = Default::default();
        }
        at = end;
    }
    marks.sort_unstable_by_key(|mark| mark.start);
    marks
}

/// Whether a run of marks can have what it emphasises on its `inner` side. Those of `2*3*4`,
/// `snake_case_name` and `王**，` cannot.
fn flanks(inner: Option<char>, outer: Option<char>) -> bool {
    let Some(inner) = inner.filter(|c| !c.is_whitespace()) else { return false };
    outer.is_none_or(|outer| {
        !(is_latin(outer) || (outer.is_alphanumeric() && "，。、；".contains(inner)))
    })
}

/// The length of the tag such as `<b>` or `</b>` that `text` starts with.
fn tag_length(text: &str) -> Option<usize> {
    let name = text.strip_prefix("</").or(text.strip_prefix('<'))?;
    let rest = INLINE_TAGS.iter().find_map(|tag| name.strip_prefix(tag)?.strip_prefix('>'))?;
    Some(text.len() - rest.len())
}

/// Drops the tokens that lie within markup.
pub(super) fn drop_markup(text: &str, tokens: &mut Vec<Range<usize>>) {
    let marks = find_markup(text);
    if !marks.is_empty() {
        tokens.retain(|token| {
            let mark = marks.get(marks.partition_point(|mark| mark.end < token.end));
            mark.is_none_or(|mark| token.start < mark.start)
        });
    }
}
