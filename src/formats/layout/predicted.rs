//! Which columns of a table hold a tagger's predictions, and which the gold that stands beside them.

use super::levels::{self, FEW_SPANS, Relation, SpanColumn};
use super::names::Heading;
use super::sample::Sample;
use crate::corpus::Origin;
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{Location, Remedy};
use crate::message::Advice;

/// Where a file of predictions for a `gold` one has them, if not where any file has its labels.
pub(super) struct Predicted {
    pub token: usize,
    pub tags: Vec<usize>,
    /// Whether each row is one of the gold file's, with more cells.
    pub follows_gold: bool,
}

/// For the second file of `score`, whose tokens are in this column unless it follows the gold.
pub(super) fn in_own_file(
    text: &str,
    sample: &Sample,
    token: usize,
    gold: &Origin,
    builder: &mut Builder,
) -> Option<Predicted> {
    let last = sample.width - 1;
    let gold = gold.columns.as_ref().filter(|_| sample.syntax.delimiter.is_none());
    let one_wider = gold.filter(|gold| gold.width == last);
    let token = one_wider.map_or(token, |gold| gold.token);
    let trailing = levels::trailing(text, sample, token);
    let is_surely_level = |c: usize| {
        let has_many = |own: &SpanColumn| own.relation == Relation::Level && own.spans >= FEW_SPANS;
        sample.headings()[c] == Heading::Level
            || trailing.iter().any(|own| own.index == c && has_many(own))
    };
    // A tagger writes the rows of the gold file again, each with its guesses as further cells.
    if let Some(gold) = gold.filter(|gold| gold.width <= last && !is_surely_level(gold.width))
        && (gold.width == last || (gold.width..=last).all(|c| sample.holds_tags(c)))
        && gold.checksum.is_none_or(|own| own == levels::checksum(text, sample, gold.tag))
    {
        let tags = (gold.width..=last).collect();
        return Some(Predicted { token: gold.token, tags, follows_gold: true });
    }
    if one_wider.is_none() && (sample.header.is_some() || builder.options.tag_column.is_some()) {
        return None;
    }
    if trailing.len() < 2 {
        return one_wider.map(|_| Predicted { token, tags: vec![last], follows_gold: false });
    }
    let opening = trailing.iter().rposition(|own| own.relation != Relation::Level)?;
    let mut first = trailing[opening].index;
    let mut is_in_doubt = trailing[opening].relation == Relation::Doubtful;
    // A column that marks nothing may be all that was predicted, with the gold before it.
    if gold.is_none() && opening == 0 && trailing[1].spans == 0 {
        (first, is_in_doubt) = (last, true);
    }
    if is_in_doubt {
        let (from, before) = (sample.name(first), sample.name(first - 1));
        let warning = format!(
            "the predictions are read from {from} on; if {before} is a level of them too, give \
             them as JSON lines"
        );
        builder.warn(Location::Anywhere, warning);
    }
    Some(Predicted { token, tags: (first..=last).collect(), follows_gold: false })
}

/// For one file that ends with both: the columns of the gold, unless they were `asked` for, and
/// those of the predictions. Each is one column unless it is nested.
pub(super) fn beside_gold(
    text: &str,
    sample: &Sample,
    token: usize,
    asked: Vec<usize>,
    builder: &mut Builder,
) -> Result<(Vec<usize>, Vec<usize>)> {
    let last = sample.width - 1;
    let trailing = levels::trailing(text, sample, token);
    let apart = trailing.iter().filter(|own| own.relation == Relation::Apart);
    let mut openings = Vec::from_iter(apart.map(|own| own.index));
    if let Some(&last_asked) = asked.last() {
        let first = openings.pop().filter(|&first| first > last_asked).unwrap_or(last);
        return Ok((asked, (first..=last).collect()));
    }
    let (first_gold, first_predicted) = match openings[..] {
        [.., gold, predicted] => (gold, predicted),
        [gold] if gold < last => (gold, last),
        _ => (last - 1, last),
    };
    let gold = Vec::from_iter(first_gold..first_predicted);
    let is_doubtful =
        |own: &SpanColumn| own.relation == Relation::Doubtful && gold[1..].contains(&own.index);
    if trailing.iter().any(is_doubtful) {
        let one = Advice::value("tag-column", first_predicted);
        let (first, name) = (sample.name(first_gold), sample.name(first_predicted - 1));
        builder.remedies.extend([Remedy::new(one, format!("for {name}")), levels::remedy(&gold)]);
        let fault = format!("its gold could be {name} alone, or be nested from {first} on");
        return Err(builder.error(Location::Anywhere, fault));
    }
    Ok((gold, (first_predicted..=last).collect()))
}
