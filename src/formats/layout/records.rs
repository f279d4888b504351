//! The layout of JSON records: which fields hold the text, the tokens and the labels.

use serde_json::Value;

use super::choice::{Candidate, Holds, choose};
use super::labels::{Labels, Standing, field_remedy};
use super::names::{self, Heading, LABEL_FIELDS, OTHER_FIELDS, TEXT_FIELDS, TOKEN_FIELDS, asked};
use super::offsets::Tool;
use super::shapes;
use super::survey::{Survey, Surveyed};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{Location, Remedy};
use crate::formats::json::object::{is_among, is_named};
use crate::formats::json::record::{FieldRole, Record};
use crate::formats::json::records::{LabelShape, RecordLayout};
use crate::formats::json::spans;
use crate::formats::options::{Format, Guesses, Purpose};
use crate::formats::warnings::example_of_tag_names;
use crate::message::{Advice, message};

/// Whether it has a text or tokens under a usual name.
pub(in crate::formats) fn has_text(record: &Record) -> bool {
    record.has(TEXT_FIELDS, |value| value.is_string())
        || record.has(TOKEN_FIELDS, |value| value.is_list())
}

/// What has been made of the fields of a file.
struct Verdict<'a> {
    survey: &'a Survey<'a>,
    layout: RecordLayout,
    chosen: Option<&'a Labels<'a>>,
    /// The candidates that would give other labels.
    rivals: Vec<&'a Labels<'a>>,
    /// The fields that cannot be read, but look like annotations.
    suspects: Vec<&'a Surveyed>,
}

pub(in crate::formats) fn records(
    records: &[Record],
    builder: &mut Builder,
) -> Result<(RecordLayout, Tool)> {
    let options = builder.options;
    let survey = Survey::of(records);
    let asked_text = asked(&options.token_column);
    let mut layout = survey.texts_and_tokens(asked_text);
    let candidates =
        survey.fields.iter().filter_map(|field| Labels::new(field, &survey, &layout, options));
    let mut candidates = Vec::from_iter(candidates);
    let is_candidate =
        |field: &&Surveyed| candidates.iter().any(|labels| labels.field.name == field.name);
    let mut suspects = Vec::from_iter(survey.fields.iter().filter(|field| !is_candidate(field)));
    candidates
        .retain(|labels| asked_text.is_none() || labels.own_text.is_none() || labels.is_asked);
    // Of fields that agree, spans are read rather than tags, since they keep the text as it is.
    candidates.sort_by_key(|Labels { field, .. }| {
        (
            field.shape == LabelShape::Tags,
            LABEL_FIELDS.iter().take_while(|name| !is_named(&field.name, name)).count(),
        )
    });

    let different = |a: &Labels, b: &Labels| match (a.is_asked, b.is_asked) {
        (false, false) if are_levels(a, b) => false,
        (false, false) => a.is_guess != b.is_guess || a.differs_from(b, records, &layout),
        both => both != (true, true) || a.own_text != b.own_text,
    };
    let chosen = choose("its labels could be those under", &candidates, different, builder);
    let chosen = chosen.inspect_err(|_| offer_to_join(&candidates, builder))?;
    // Fields that never disagree stand for one another, as where two files were joined.
    let others =
        candidates.iter().filter(|other| chosen.is_some_and(|c| c.field.name != other.field.name));
    let (rivals, same): (Vec<_>, Vec<_>) = others.partition(|other| {
        other.holds == Holds::StrayMentions || chosen.is_some_and(|chosen| different(chosen, other))
    });
    let is_level = |labels: &Labels| chosen.is_some_and(|chosen| are_levels(chosen, labels));
    layout.joins_labels = same.iter().any(|labels| labels.is_asked || is_level(labels));
    layout.labels = chosen.into_iter().chain(same).map(|labels| labels.field.clone()).collect();
    if let (Some(text), None) = (chosen.and_then(|chosen| chosen.own_text), asked_text) {
        layout.texts = vec![text.to_owned()];
    }
    suspects.retain(|field| is_suspect(field, &survey, &layout, chosen.is_some()));

    let verdict = Verdict { survey: &survey, layout, chosen, rivals, suspects };
    verdict.refuse_if_unread(builder)?;
    verdict.describe(builder);
    Ok(verdict.complete(builder))
}

/// As `ner_tags` and `nested_ner_tags` are.
fn are_levels(a: &Labels, b: &Labels) -> bool {
    let heading = |labels: &Labels| {
        (labels.field.shape == LabelShape::Tags).then(|| Heading::of(&labels.field.name))
    };
    matches!(
        heading(a).zip(heading(b)),
        Some((Heading::Tag | Heading::Level, Heading::Level) | (Heading::Level, Heading::Tag))
    )
}

/// A project may have several sets of labels for one text.
fn offer_to_join(candidates: &[Labels], builder: &mut Builder) {
    let sets = Vec::from_iter(
        candidates.iter().filter(|labels| labels.surveyed.role == FieldRole::Regions),
    );
    if sets.len() > 1 && sets.iter().all(|labels| labels.own_text == sets[0].own_text) {
        let names = Vec::from_iter(sets.iter().map(|labels| labels.field.name.as_str())).join(",");
        builder.remedies.push(Remedy::new(Advice::value("tag-column", names), "for all"));
    }
}

/// Whether a field that cannot be read looks like annotations.
fn is_suspect(field: &Surveyed, survey: &Survey, layout: &RecordLayout, has_labels: bool) -> bool {
    let name = &field.name;
    let is_content = layout.tokens.contains(name) || layout.texts.contains(name);
    let looks_so = |(i, value): &(usize, Value)| {
        let text = layout.text_of(&survey.records[*i]).unwrap_or_default();
        let is_about_text =
            || spans::has_range_within(value, &text) || shapes::quotes_from(value, &text);
        names::sounds_like_labels(name)
            || spans::has_types(value)
            || (!has_labels || survey.is_label_studio) && is_about_text()
    };
    // Such as a list that a spreadsheet has left as a string.
    let is_string_of_labels = !has_labels && field.has_strings && is_among(name, LABEL_FIELDS);
    !is_content
        && !is_among(name, OTHER_FIELDS)
        && field.role != FieldRole::Data
        && (is_string_of_labels || field.previews.iter().any(looks_so))
}

impl Verdict<'_> {
    /// Refuses a file with no text, or one that would give no label though it seems to have some.
    fn refuse_if_unread(&self, builder: &mut Builder) -> Result<()> {
        let (options, survey) = (builder.options, self.survey);
        let Some(first) = survey.records.first().map(|first| first.location.clone()) else {
            return Ok(());
        };
        let names = survey.names();
        if self.layout.texts.is_empty() && self.layout.tokens.is_empty() {
            let strings = survey.fields.iter().filter(|field| field.has_strings);
            builder.remedies.extend(strings.map(|field| field_remedy("token-column", &field.name)));
            let text = asked(&options.token_column)
                .map_or("a text or tokens".to_owned(), |name| format!("{name:?}"));
            return Err(builder
                .unknown_layout(first, format!("none of its fields is {text}; it has {names}")));
        }
        if let Some(asked) = asked(&options.tag_column)
            && self.chosen.is_none_or(|chosen| chosen.standing < Standing::Asked)
        {
            return Err(builder.error(
                first,
                format!("it has no labels under {asked:?}; its fields are {names}"),
            ));
        }
        let with_entities = self.rivals.iter().filter(|rival| rival.holds == Holds::Entities);
        let unread = with_entities.map(|rival| rival.surveyed).chain(self.suspects.iter().copied());
        let unread = Vec::from_iter(unread.map(|field| field.name.as_str()));
        let has_none = self
            .chosen
            .is_none_or(|c| c.holds == Holds::Nothing && c.standing < Standing::WantedGuess);
        if has_none && !unread.is_empty() {
            builder.remedies.extend(unread.iter().map(|name| field_remedy("tag-column", name)));
            return Err(builder.unknown_layout(
                first,
                format!("no span is read from it, though {unread:?} may hold labels"),
            ));
        }
        let Some(chosen) = self.chosen else { return Ok(()) };
        if chosen.standing == Standing::Guess
            && names::sounds_like_guesses(&chosen.field.name)
            && options.purpose.guesses() == Guesses::None
        {
            builder.remedies.push(chosen.remedy());
            let tasks =
                if survey.is_label_studio { "nobody has annotated its tasks, and " } else { "" };
            return Err(builder.error(
                first,
                format!("{tasks}it has only a tagger's guesses, under {}", chosen.name()),
            ));
        }
        let has_numbers = chosen.surveyed.previews.iter().any(|(_, tags)| tags[0].is_number());
        if chosen.field.shape == LabelShape::Tags && has_numbers && options.tag_names.is_empty() {
            let fault = "its tags are numbers; give their names in order, as in ";
            return Err(builder.error(first, message![fault, example_of_tag_names()]));
        }
        // Each of its records will say what is wrong with it.
        builder.has_unknown_layout = chosen.holds == Holds::UnreadSpans;
        Ok(())
    }

    /// Says what is read, and warns of what is assumed or passed over.
    fn describe(&self, builder: &mut Builder) {
        let (layout, purpose) = (&self.layout, &builder.options.purpose);
        let text = layout.texts.first().or(layout.tokens.first()).map_or("", |name| name);
        let kind = match self.chosen.map(|chosen| &chosen.field.shape) {
            None => {
                return builder
                    .describe(format!("JSON records, with the text in {text:?} and no labels"));
            }
            Some(LabelShape::Spans(_)) => "spans",
            Some(LabelShape::Mentions { .. }) => "mentions",
            Some(LabelShape::Words) => "words",
            Some(LabelShape::Tags | LabelShape::TokenTags(_)) => "tags",
        };
        let name = &layout.labels[0].name;
        builder.describe(format!("JSON records, with the text in {text:?} and {kind} in {name:?}"));
        let Some(chosen) =
            self.chosen.filter(|c| !c.is_asked && !matches!(purpose, Purpose::Predictions(_)))
        else {
            return;
        };
        let mut warn = |warning| builder.warn(Location::Anywhere, warning);
        let has_entities = |rival: &&&Labels| {
            rival.holds >= Holds::UnreadSpans && rival.standing >= Standing::UnknownName
        };
        if let Some(rival) = self.rivals.iter().find(has_entities) {
            let warning = format!(
                "its labels are read from {name:?}; for those under {}, give ",
                rival.name()
            );
            warn(message![warning, rival.remedy().advice.remove(0)]);
        } else if chosen.is_guess && !purpose.is_converting() {
            warn(
                format!("its labels, under {name:?}, have scores: they are a tagger's guesses")
                    .into(),
            );
        } else if chosen.standing == Standing::UnknownName
            && !names::sounds_like_labels(name)
            && !layout.tokens.contains(name)
        {
            warn(format!("its {kind} are read from {name:?}").into());
        }
        if let Some(field) = self.suspects.iter().find(|field| field.has_offsets()) {
            warn(format!("the offsets under {:?} cannot be read as spans", field.name).into());
        }
    }

    /// Adds what becomes of the other fields, and what the names say of the tool that wrote the file.
    fn complete(self, builder: &mut Builder) -> (RecordLayout, Tool) {
        let Self { survey, mut layout, chosen, rivals, .. } = self;
        let is_unlabelled =
            |chosen: &Labels| chosen.holds == Holds::Nothing && layout.tokens.is_empty();
        let are_guesses = chosen.is_none_or(|chosen| chosen.is_guess || is_unlabelled(chosen));
        builder.origin.are_guesses = are_guesses;
        let names = |test: &dyn Fn(&Labels) -> bool| {
            Vec::from_iter(rivals.iter().filter(|r| test(r)).map(|r| r.field.name.clone()))
        };
        layout.guesses = names(&|rival| rival.is_guess && !are_guesses);
        // People's labels go along with guesses.
        layout.dropped = names(&|rival| match are_guesses {
            true => rival.holds == Holds::Nothing,
            false => {
                is_among(&rival.field.name, LABEL_FIELDS)
                    && !rival.is_guess
                    && rival.holds != Holds::StrayMentions
            }
        });
        let has_guesses =
            survey.fields.iter().any(|field| field.name == "guesses" && field.has_lists);
        layout.dropped.extend(has_guesses.then(|| "guesses".to_owned()));
        let mut fields = survey.fields.iter().filter(|field| !field.has_lists).map(|f| &f.name);
        let is_document_id =
            |name: &&String| Heading::of(name) == Heading::Document && !layout.texts.contains(name);
        layout.document_id = fields.find(is_document_id).cloned();
        layout.with_offsets = survey
            .fields
            .iter()
            .filter(|field| field.has_offsets())
            .map(|field| field.name.clone())
            .collect();

        let Some(Labels { field, surveyed, .. }) = chosen else { return (layout, Tool::Unknown) };
        // doccano quotes no span, and its older versions write no comments.
        let has_quotes =
            surveyed.previews.iter().any(|(_, spans)| spans::first_quote(spans).is_some());
        let is_doccano = builder.options.format == Some(Format::Doccano)
            || survey.has("Comments")
            || has_guesses;
        let has_its_names =
            is_doccano || survey.has("id") && matches!(&*field.name, "label" | "labels");
        layout.has_untouched = has_its_names
            && !has_quotes
            && !survey.is_label_studio
            && matches!(field.shape, LabelShape::Spans(_));
        let tool = if is_doccano && !has_quotes {
            Tool::Doccano
        } else if survey.has("tokenized_text") {
            Tool::Gliner
        } else if field.name == "ner" {
            Tool::Research
        } else {
            Tool::Unknown
        };
        (layout, tool)
    }
}
