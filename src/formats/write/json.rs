//! Records for our own commands, for doccano and for Label Studio.

use serde_json::{Value, json};

use super::output::{FileWriter, WrittenSpan, text_of};
use crate::corpus::Sentence;
use crate::error::Result;
use crate::tags::Task;

pub(super) fn lines(output: &mut FileWriter) -> Result<()> {
    let with_spans = output.corpus.task() == Task::Spans && !output.corpus.is_partial();
    if !with_spans {
        output.require_flat(" beside partial labels")?;
    }
    // Tags would be at odds with spans that overlap, and have no score to mark them as guesses.
    let corpus = output.corpus;
    let has_tags = !with_spans || corpus.first_overlap().is_none() && !corpus.origin.are_guesses;
    for sentence in output.corpus.sentences() {
        let mut record = json!({"text": text_of(sentence).0});
        if has_tokens(sentence) || !with_spans {
            record["tokens"] = sentence.tokens().collect();
        }
        if has_tags && (has_tokens(sentence) || !with_spans) {
            record["tags"] = output.tags(sentence).into();
        }
        if with_spans {
            let entities = output.entities(sentence, code_points).into_iter();
            record["entities"] = entities.map(entity).collect();
        }
        output.line(&with_fields(&record, sentence))?;
    }
    Ok(())
}

fn entity(WrittenSpan { start, end, label, text, score }: WrittenSpan) -> Value {
    let mut entity = json!({"start": start, "end": end, "label": label, "text": text});
    if let Some(score) = score {
        entity["score"] = score.clone().into();
    }
    entity
}

/// doccano runs in a browser, and counts UTF-16 units. It exports the records that nobody has looked
/// at too, so guesses are also put in a field that it leaves as it is.
pub(super) fn doccano(output: &mut FileWriter, are_guesses: bool) -> Result<()> {
    output.require(&[Task::Spans])?;
    output.require_exact()?;
    for sentence in output.corpus.sentences() {
        let (text, _) = text_of(sentence);
        let entities = output.entities(sentence, |text| text.encode_utf16().count()).into_iter();
        let spans: Value = entities.map(|span| json!([span.start, span.end, span.label])).collect();
        let mut record = json!({"text": text, "label": spans});
        if are_guesses {
            record["guesses"] = record["label"].clone();
        } else if has_tokens(sentence) {
            record["tokens"] = sentence.tokens().collect();
        }
        // Where the unit matters, the field that doccano's own exports have tells it to our reader.
        let has_comments = sentence.fields().iter().any(|(name, _)| name == "Comments");
        if text.chars().any(|c| c.len_utf16() == 2) && !has_comments {
            record["Comments"] = json!([]);
        }
        output.line(&with_fields(&record, sentence))?;
    }
    Ok(())
}

/// Writes tasks for a project whose labels are named `label` and whose text is named `text`.
pub(super) fn label_studio(output: &mut FileWriter, as_predictions: bool) -> Result<()> {
    output.require(&[Task::Spans])?;
    output.require_exact()?;
    let sentences = output.corpus.sentences();
    output.line("[")?;
    for (sentence, number) in sentences.iter().zip(1..) {
        let entities = output.entities(sentence, code_points);
        let mut data = json!({"text": text_of(sentence).0});
        // A reviewer may mark a span that cuts one of our tokens, so guesses go without them.
        if has_tokens(sentence) && !as_predictions {
            data["tokens"] = sentence.tokens().collect();
        }
        let (key, labels) = if as_predictions {
            ("predictions", prediction(&entities))
        } else {
            ("annotations", json!({"result": entities.iter().map(region).collect::<Value>()}))
        };
        let data = with_fields(&data, sentence);
        let comma = if number < sentences.len() { "," } else { "" };
        output.line(&format!("{{\"data\":{data},\"{key}\":[{labels}]}}{comma}"))?;
    }
    output.line("]")
}

fn region(&WrittenSpan { start, end, label, text, .. }: &WrittenSpan) -> Value {
    let value = json!({"start": start, "end": end, "text": text, "labels": [label]});
    json!({"from_name": "label", "to_name": "text", "type": "labels", "value": value})
}

/// Its score is that of its least sure span, since Label Studio can show the lowest scores first.
fn prediction(entities: &[WrittenSpan]) -> Value {
    let mut regions = Vec::new();
    for (entity, number) in entities.iter().zip(1..) {
        let mut region = region(entity);
        region["id"] = format!("span{number}").into();
        if let Some(score) = entity.score {
            region["score"] = score.clone().into();
        }
        regions.push(region);
    }
    let mut prediction = json!({"model_version": env!("CARGO_PKG_NAME"), "result": regions});
    let scores = entities.iter().filter_map(|entity| entity.score?.as_f64());
    if let Some(least) = scores.min_by(f64::total_cmp) {
        prediction["score"] = least.into();
    }
    prediction
}

fn code_points(text: &str) -> usize {
    text.chars().count()
}

/// Whether its tokens are written. They would keep a whole record from being cut into sentences.
fn has_tokens(sentence: &Sentence) -> bool {
    sentence
        .source
        .as_ref()
        .is_none_or(|source| source.whole_text.is_none() || source.has_own_tokens)
}

/// An object as JSON, led by those kept fields of the sentence's record that it does not replace.
fn with_fields(object: &Value, sentence: &Sentence) -> String {
    let mut written = String::from("{");
    for (name, value) in sentence.fields().iter().filter(|(name, _)| object.get(name).is_none()) {
        written += &format!("{}:{value},", json!(name));
    }
    written + &object.to_string()[1..]
}
