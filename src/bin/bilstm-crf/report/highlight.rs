//! Text with its spans marked, in HTML.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use askama::Template;
use bilstm_crf::{Entity, Model, Tagged, Task};

use crate::terminal::plain;

#[derive(Template)]
#[template(path = "highlighted.html")]
pub struct Highlighted<'a> {
    /// Each span, after the text that comes before it.
    marks: Vec<(Cow<'a, str>, Mark<'a>)>,
    rest: Cow<'a, str>,
}

struct Mark<'a> {
    text: Cow<'a, str>,
    /// Words have none.
    label: Option<Cow<'a, str>>,
    hue: usize,
    score: f64,
    is_wrong: bool,
}

impl<'a> Highlighted<'a> {
    pub fn new(
        text: &'a str,
        spans: &[Entity<'a>],
        model: &Model,
        is_wrong: impl Fn(&Entity) -> bool,
    ) -> Self {
        let (mut marks, mut done) = (Vec::new(), 0);
        for span in spans {
            let kind = model.types().iter().position(|kind| kind == span.label);
            let mark = Mark {
                text: plain(span.text),
                label: (model.task() != Task::Segmentation).then(|| plain(span.label)),
                // Steps of the golden angle keep any number of hues apart.
                hue: (130 + 137 * kind.unwrap_or(model.types().len())) % 360,
                score: span.score,
                is_wrong: is_wrong(span),
            };
            marks.push((plain(&text[done..span.range.start]), mark));
            done = span.range.end;
        }
        Self { marks, rest: plain(&text[done..]) }
    }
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
    let highlighted = Highlighted::new(tagged.text, &tagged.entities, model, |_| false);
    Ok(writeln!(out, "<p class=\"text\" dir=\"auto\">{highlighted}</p>")?)
}

pub fn write_end(out: &mut impl Write) -> Result<()> {
    Ok(out.write_all(b"</body>\n</html>\n")?)
}
