//! Text with its spans marked, in HTML.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use askama::Template;

use crate::cli::terminal::plain;
use crate::eval::Outcome;
use crate::model::Model;
use crate::tagger::{Entity, Tagged};
use crate::tags::Task;

#[derive(Template)]
#[template(path = "highlighted.html")]
pub struct Highlighted<'a> {
    /// Each span, after the text that comes before it.
    marks: Vec<(Cow<'a, str>, MarkedSpan<'a>)>,
    rest: Cow<'a, str>,
}

struct MarkedSpan<'a> {
    text: Cow<'a, str>,
    /// Words have none.
    label: Option<Cow<'a, str>>,
    hue: usize,
    score: f64,
    mistake: Option<Outcome>,
}

impl<'a> Highlighted<'a> {
    /// `outcomes` has one for each span, or none if there is no gold to judge by.
    pub fn new(text: &'a str, spans: &[Entity<'a>], outcomes: &[Outcome], model: &Model) -> Self {
        let mut marks = Vec::new();
        let mut done = 0;
        for (i, span) in spans.iter().enumerate() {
            let kind = model.types().iter().position(|kind| kind.eq_ignore_ascii_case(span.label));
            let start = span.range.start.max(done);
            let end = span.range.end.max(start);
            let mark = MarkedSpan {
                text: plain(&text[start..end]),
                label: (model.task() != Task::Segmentation).then(|| plain(span.label)),
                // Steps of the golden angle keep any number of hues apart.
                hue: (130 + 137 * kind.unwrap_or(model.types().len())) % 360,
                score: span.score,
                mistake: outcomes.get(i).copied().filter(|outcome| outcome.is_mistake()),
            };
            marks.push((plain(&text[done..start]), mark));
            done = end;
        }
        Self { marks, rest: plain(&text[done..]) }
    }
}

/// The class that `start.html` styles a kind of mistake by.
pub fn class_of(mistake: &Outcome) -> String {
    mistake.to_string().replace(' ', "-")
}

#[derive(Template)]
#[template(path = "start.html")]
struct Start<'a> {
    title: &'a str,
}

pub fn write_start(title: &str, out: &mut impl Write) -> Result<()> {
    Ok(Start { title: &plain(title) }.write_into(out)?)
}

pub fn write_paragraph(tagged: &Tagged, model: &Model, out: &mut impl Write) -> Result<()> {
    let highlighted = Highlighted::new(tagged.text, &tagged.entities, &[], model);
    Ok(writeln!(out, "<p class=\"text\" dir=\"auto\">{highlighted}</p>")?)
}

pub fn write_end(out: &mut impl Write) -> Result<()> {
    Ok(out.write_all(b"</body>\n</html>\n")?)
}
