//! What the offsets of a file count, and whether they include their end. Each way is tried.

use std::cmp::Reverse;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use super::choice::{Candidate, choose};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{Location, Remedy};
use crate::formats::options::{Ends, Offsets, ReadOptions};
use crate::formats::standoff::{Annotation, Document, OffsetConvention, is_within_word};
use crate::message::{Advice, message};

/// The most documents of each kind that the ways are tried on.
const MAX_EVIDENCE: usize = 2000;
/// Among so many spans of tokens, one would be of a single token, and show where it ends.
const ENOUGH_SPANS: usize = 20;

/// What the names in a file say of the program that wrote it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::formats) enum Tool {
    #[default]
    Unknown,
    /// It counts UTF-16 units, unless the project is set to graphemes.
    Doccano,
    /// It counts tokens, with the end included.
    Gliner,
    /// One of those that put spans of tokens under `ner`, and do not agree on their ends.
    Research,
}

/// How many spans a way of counting gives of each sort.
#[derive(Clone, Copy, Default)]
struct Fit {
    spans: usize,
    /// Impossible, or at odds with their own text.
    wrong: usize,
    empty: usize,
    /// They start or end where people's seldom do.
    odd: usize,
    /// They start or end within one of their record's own tokens.
    off_tokens: usize,
    /// They end just before a stop or a comma, or at the end of the text.
    before_stop: usize,
}

impl Fit {
    fn of(way: OffsetConvention, documents: &[&Document]) -> Self {
        let mut fit = Self::default();
        for document in documents {
            let (text, map) = (document.text.as_str(), way.map(document));
            let is_odd = |at: usize| {
                let mut cursor = GraphemeCursor::new(at, text.len(), true);
                is_within_word(text, at) || cursor.is_boundary(text, 0) == Ok(false)
            };
            for span in document.annotations.iter().filter(|span| !span.is_in_bytes) {
                fit.spans += 1;
                let bytes = map.bytes(span).ok();
                let Some(bytes) = bytes.filter(|b| map.contradiction(span, b.clone()).is_none())
                else {
                    fit.wrong += 1;
                    continue;
                };
                let (covered, next) = (&text[bytes.clone()], text[bytes.end..].chars().next());
                let has_odd_edge =
                    covered.trim() != covered || is_odd(bytes.start) || is_odd(bytes.end);
                fit.empty += usize::from(bytes.is_empty());
                fit.odd += usize::from(has_odd_edge && way.unit != Offsets::Tokens);
                fit.before_stop +=
                    usize::from(next.is_none_or(|c| "，。、；：！？,;!?\n".contains(c)));
                fit.off_tokens += usize::from(document.tokens.as_ref().is_some_and(|tokens| {
                    tokens.binary_search_by_key(&bytes.start, |token| token.start).is_err()
                        || tokens.binary_search_by_key(&bytes.end, |token| token.end).is_err()
                }));
            }
        }
        fit
    }

    fn misses(&self) -> usize {
        self.wrong + self.empty + self.odd
    }
}

struct Way {
    convention: OffsetConvention,
    fit: Fit,
    /// Whether few tools count so. Then only impossible spans speak for it.
    is_unusual: bool,
    /// Whether the tool that wrote the file is known to count so, or may.
    is_expected: bool,
    /// Whether the choice is among ends, and not among units.
    is_about_ends: bool,
}

impl Candidate for Way {
    fn rank(&self) -> impl Ord {
        let Fit { wrong, empty, odd, .. } = self.fit;
        let impossible = wrong + if self.convention.unit == Offsets::Tokens { empty } else { 0 };
        (Reverse((impossible, self.is_unusual, odd)), self.is_expected)
    }

    fn name(&self) -> String {
        let OffsetConvention { unit, counts_crlf_once, ends } = self.convention;
        match counts_crlf_once {
            _ if self.is_about_ends => format!("with the end {ends}"),
            true => "with each line end \\r\\n as one".to_owned(),
            false => format!("as {unit}"),
        }
    }

    fn remedy(&self) -> Remedy {
        let OffsetConvention { unit, counts_crlf_once, ends } = self.convention;
        match counts_crlf_once {
            _ if self.is_about_ends => ends_remedy(ends),
            true => {
                Remedy::new(Advice::value("offsets", Offsets::Graphemes), "to count \\r\\n once")
            }
            false => Remedy::new(Advice::value("offsets", unit), "to count those"),
        }
    }
}

fn ends_remedy(ends: Ends) -> Remedy {
    let effect = if ends == Ends::Included { "at" } else { "just before" };
    Remedy::new(Advice::value("ends", ends), format!("if a span stops {effect} its end"))
}

/// The way of counting that fits the spans best, of those that the user allows.
pub(in crate::formats) fn offsets(
    documents: &[Document],
    tool: &Tool,
    builder: &mut Builder,
) -> Result<OffsetConvention> {
    let options = builder.options;
    let evidence = evidence(documents);
    let unit = if *tool == Tool::Doccano { Offsets::Utf16 } else { Offsets::CodePoints };
    let plain = OffsetConvention {
        unit: options.offsets.unwrap_or(unit),
        counts_crlf_once: false,
        ends: options.ends.unwrap_or(Ends::Excluded),
    };
    if evidence.is_empty() {
        return Ok(plain);
    }
    let counts_tokens = plain.unit == Offsets::Tokens || evidence.iter().all(|d| d.has_only_tokens);
    let mut ways =
        if counts_tokens { Vec::new() } else { by_character(&evidence, plain, *tool, options) };
    // Offsets that fall on the edges of tokens count characters, however small they are.
    let misses_tokens = |Way { fit, .. }: &Way| {
        let misses = fit.off_tokens + fit.wrong + fit.empty;
        misses > 1 && 2 * misses > fit.spans
    };
    let has_tokens = evidence.iter().all(|document| document.tokens.is_some());
    let may_count_tokens = documents.iter().any(|document| document.has_only_tokens)
        || options.offsets.is_none() && ways.iter().all(misses_tokens);
    if counts_tokens || has_tokens && may_count_tokens {
        ways.splice(0..0, by_token(&evidence, *tool, options));
    }
    let differ = |a: OffsetConvention, b: OffsetConvention| {
        evidence.iter().any(|document| {
            let (a, b) = (a.map(document), b.map(document));
            document.annotations.iter().any(|span| a.bytes(span).ok() != b.bytes(span).ok())
        })
    };
    // Where many spans are wrong in either way, that is the thing to say.
    let different =
        |a: &Way, b: &Way| 2 * a.fit.wrong < a.fit.spans && differ(a.convention, b.convention);
    let best = choose("its offsets could be read", &ways, different, builder)?.unwrap_or(&ways[0]);
    let chosen = best.convention;
    refuse_if_a_character_short(best, &evidence, builder)?;

    let is_news = if counts_tokens { options.ends.is_none() } else { differ(chosen, plain) };
    if is_news {
        builder.warn(Location::Anywhere, format!("offsets are read as {chosen}"));
    } else if *tool == Tool::Doccano {
        let is_as_good = |way: &&Way| way.fit.misses() == best.fit.misses() && different(best, way);
        if let Some(rival) = ways.iter().find(is_as_good) {
            let warning = format!("offsets are read as {chosen}, but would fit as well with ");
            builder.warn(Location::Anywhere, message![warning, rival.remedy().advice.remove(0)]);
        }
    }
    builder.describe(format!("offsets count {chosen}"));
    Ok(chosen)
}

/// The first documents with offsets, and further ones whose spans have their own text or tell units
/// apart.
fn evidence(documents: &[Document]) -> Vec<&Document> {
    let tests: [fn(&Document) -> bool; 3] = [|_| true, has_quotes, units_differ_in];
    let mut left = [MAX_EVIDENCE; 3];
    let has_offsets =
        |document: &&Document| document.annotations.iter().any(|span| !span.is_in_bytes);
    let is_wanted = |document: &&Document| {
        let kind = (0..tests.len()).find(|&kind| left[kind] > 0 && tests[kind](document));
        kind.inspect(|&kind| left[kind] -= 1).is_some()
    };
    documents.iter().filter(has_offsets).filter(is_wanted).collect()
}

fn has_quotes(document: &Document) -> bool {
    document.annotations.iter().any(|span| span.quote.is_some())
}

/// Whether code points, UTF-16 units and graphemes part ways before the end of some span.
fn units_differ_in(Document { text, annotations, .. }: &Document) -> bool {
    // Latin letters and the usual Han characters are a grapheme each.
    let may_differ =
        |c| !matches!(c, '\n' | ' '..='\u{2ff}' | '\u{4e00}'..='\u{9fff}' | '，' | '。' | '、');
    let end = annotations.iter().map(|Annotation { end, .. }| *end).max().unwrap_or(0);
    text.contains(may_differ)
        && text.graphemes(true).take(end).any(|g| g.encode_utf16().count() > 1)
}

fn by_character(
    evidence: &[&Document],
    plain: OffsetConvention,
    tool: Tool,
    options: &ReadOptions,
) -> Vec<Way> {
    let plain_fit = Fit::of(plain, evidence);
    let is_quoted = evidence.iter().any(|document| has_quotes(document));
    let units_differ = evidence.iter().any(|document| units_differ_in(document));
    let mut units = vec![plain.unit];
    if options.offsets.is_none() {
        let others = [Offsets::CodePoints, Offsets::Utf16, Offsets::Graphemes];
        units.extend(others.into_iter().filter(|&unit| unit != plain.unit && units_differ));
        units.extend((is_quoted && plain_fit.wrong > 0).then_some(Offsets::Bytes));
    }
    // With no quotes to go by, most spans must stop a letter short of their words.
    let stops_short = plain_fit.spans > 1 && 3 * plain_fit.misses() >= 2 * plain_fit.spans;
    let may_include =
        options.ends.is_none() && if is_quoted { plain_fit.wrong > 0 } else { stops_short };
    let has_crlf = evidence.iter().any(|document| document.text.contains("\r\n"));
    let mut ways = Vec::new();
    for ends in [Some(plain.ends), may_include.then_some(Ends::Included)].into_iter().flatten() {
        for (&unit, counts_crlf_once) in units.iter().flat_map(|unit| [(unit, false), (unit, true)])
        {
            // As a grapheme, it is one already.
            if counts_crlf_once && (!has_crlf || unit == Offsets::Graphemes) {
                continue;
            }
            let convention = OffsetConvention { unit, counts_crlf_once, ends };
            let fit = if convention == plain { plain_fit } else { Fit::of(convention, evidence) };
            let is_expected = match tool {
                _ if options.offsets.is_some() => !counts_crlf_once,
                Tool::Doccano => unit == Offsets::Utf16,
                _ => !counts_crlf_once && matches!(unit, Offsets::CodePoints | Offsets::Utf16),
            };
            let is_unusual = is_quoted && (ends != plain.ends || unit == Offsets::Bytes);
            if is_quoted || ends == plain.ends || 20 * fit.misses() <= fit.spans {
                ways.push(Way { convention, fit, is_unusual, is_expected, is_about_ends: false });
            }
        }
    }
    ways
}

fn by_token(evidence: &[&Document], tool: Tool, options: &ReadOptions) -> Vec<Way> {
    let way = |ends: Ends| {
        let convention = OffsetConvention { unit: Offsets::Tokens, counts_crlf_once: false, ends };
        let fit = Fit::of(convention, evidence);
        let is_expected = match tool {
            Tool::Gliner => ends == Ends::Included,
            _ => ends == Ends::Excluded || tool == Tool::Research && fit.spans < ENOUGH_SPANS,
        };
        Way { convention, fit, is_unusual: false, is_expected, is_about_ends: true }
    };
    let allowed = [Ends::Excluded, Ends::Included].into_iter();
    allowed.filter(|&ends| options.ends.is_none_or(|asked| asked == ends)).map(way).collect()
}

/// In a script with no spaces, a span that lacks its last character cuts no token. But a file of them
/// has spans of no length, or spans that seldom end before punctuation and would if they were longer.
fn refuse_if_a_character_short(
    best: &Way,
    evidence: &[&Document],
    builder: &mut Builder,
) -> Result<()> {
    let OffsetConvention { unit, ends, .. } = best.convention;
    let is_settled =
        builder.options.ends.is_some() || ends == Ends::Included || unit == Offsets::Tokens;
    if is_settled || evidence.iter().any(|document| has_quotes(document)) {
        return Ok(());
    }
    let (short, long) =
        (best.fit, Fit::of(OffsetConvention { ends: Ends::Included, ..best.convention }, evidence));
    let seldom_stops = 8 * short.before_stop <= long.before_stop;
    let sign = if 20 * long.misses() > long.spans || !seldom_stops {
        return Ok(());
    } else if 100 * short.empty > short.spans {
        "some spans have no length"
    } else if long.before_stop >= 6 {
        "spans seldom end before punctuation, and often a character short of it"
    } else {
        return Ok(());
    };
    builder.remedies.extend([Ends::Included, Ends::Excluded].map(ends_remedy));
    Err(builder.error(Location::Anywhere, format!("its offsets seem to include their end: {sign}")))
}
