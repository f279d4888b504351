//! What the user is told before the first step.

use super::Event;
use crate::Model;
use crate::data::{Corpus, Tokenizer, counted};
use crate::features::Fitted;
use crate::text::TextRules;

/// Tokens. A mean length above this is more likely a mistake than a style.
const LONG_SENTENCE: usize = 500;

pub(super) fn introduction(
    model: &Model,
    fitted: &Fitted,
    train: &Corpus,
    dev: Option<&Corpus>,
    held_out: bool,
) -> Vec<Event> {
    let settings = &model.spec.features.settings.training;
    let size = |corpus: &Corpus| {
        let sentences = counted(corpus.sentences().len(), "sentence");
        format!("{sentences}, {}", counted(corpus.token_count(), "token"))
    };
    let judged_by = match dev {
        Some(dev) if held_out => {
            format!("{}, held out at random as no dev set was given", size(dev))
        }
        Some(dev) => size(dev),
        None => "none, so the last epoch is kept".into(),
    };
    let (epochs, batch) = (counted(settings.epochs, "epoch"), settings.batch_size);
    let mut notes = vec![
        format!("train:   {}", size(train)),
        format!("dev:     {judged_by}"),
        model.to_string(),
    ];
    notes.extend(fitted.vectors.as_ref().map(|vectors| format!("vectors: {}", vectors.coverage)));
    notes.push(format!("plan:    {epochs} in batches of {batch}, at a rate of {}", settings.rate));
    let unseen = dev.and_then(|dev| model.tag_set().unseen_warning(dev));
    let warnings =
        [unseen, missing_breaks(train), other_tokens(model, train)].into_iter().flatten();
    notes.into_iter().map(Event::Note).chain(warnings.map(Event::Warning)).collect()
}

fn missing_breaks(train: &Corpus) -> Option<String> {
    let (name, mean) = (train.name(), train.token_count() / train.sentences().len());
    (mean > LONG_SENTENCE).then(|| {
        format!(
            "{name}: a sentence has {mean} tokens on average; are the breaks between them missing?"
        )
    })
}

/// A model that is trained further keeps its tokenizer, whatever the new data is like.
fn other_tokens(model: &Model, train: &Corpus) -> Option<String> {
    let (name, by_character) = (train.name(), model.text_rules().tokenizer() == Tokenizer::Char);
    (by_character && TextRules::fit(train, None).tokenizer() == Tokenizer::Word).then(|| {
        format!("{name}: its tokens are words, but the model will cut text into characters")
    })
}
