//! Text with its spans marked, in HTML.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use askama::Template;

use super::marks::{self, Piece};
use crate::cli::terminal::plain;
use crate::eval::Outcome;
use crate::model::Model;
use crate::tagger::{Entity, Tagged};
use crate::tags::Task;

#[derive(Template)]
#[template(path = "highlighted.html")]
pub struct Highlighted<'a> {
    elements: Vec<Element<'a>>,
}

enum Element<'a> {
    Text(Cow<'a, str>),
    Start(Mark),
    End,
}

struct Mark {
    /// Words have none.
    label: Option<String>,
    hue: usize,
    score: f64,
    mistake: Option<Outcome>,
}

impl<'a> Highlighted<'a> {
    /// `outcomes` has one for each span, or none if there is no gold to judge by.
    pub fn new(text: &'a str, spans: &[Entity<'a>], outcomes: &[Outcome], model: &Model) -> Self {
        let element = |piece| match piece {
            Piece::Text(text) => Element::Text(plain(text)),
            Piece::Close(_) => Element::End,
            Piece::Open(part) => {
                let Entity { label, score, .. } = spans[part.span];
                let kind = model.types().iter().position(|kind| kind.eq_ignore_ascii_case(label));
                Element::Start(Mark {
                    label: (model.task() != Task::Segmentation).then(|| part.label(&plain(label))),
                    // Steps of the golden angle keep any number of hues apart.
                    hue: (130 + 137 * kind.unwrap_or(model.types().len())) % 360,
                    score,
                    mistake: outcomes.get(part.span).copied().filter(|own| own.is_mistake()),
                })
            }
        };
        Self { elements: marks::pieces(text, spans).into_iter().map(element).collect() }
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
