//! A text and its spans, which may overlap, as marks that open and close like brackets.

use std::cmp::Reverse;

use crate::tagger::Entity;

/// A span is given by its place in the list. One that crosses the end of an earlier one is closed
/// there and opened again, so that the marks nest.
pub enum Piece<'a> {
    Text(&'a str),
    Open(Part),
    Close(Part),
}

/// All of a span, or the part of it that is between two marks.
#[derive(Clone, Copy)]
pub struct Part {
    pub span: usize,
    is_first: bool,
    is_last: bool,
}

impl Part {
    /// The label of its span, with `…` on each side where that goes on.
    pub fn label(self, label: &str) -> String {
        let dots = |is_edge: bool| if is_edge { "" } else { "…" };
        format!("{}{label}{}", dots(self.is_first), dots(self.is_last))
    }
}

/// All of `text`, in order, with the marks of these spans of it.
pub fn pieces<'a>(text: &'a str, spans: &[Entity]) -> Vec<Piece<'a>> {
    let mut order = Vec::from_iter(0..spans.len());
    order.sort_by_key(|&i| (spans[i].range.start, Reverse(spans[i].range.end)));
    let mut marker = Marker { text, spans, done: 0, open: Vec::new(), pieces: Vec::new() };
    for span in order {
        marker.advance_to(spans[span].range.start);
        marker.open(span, true);
    }
    marker.advance_to(text.len());
    marker.pieces
}

struct Marker<'a, 'b> {
    text: &'a str,
    spans: &'b [Entity<'b>],
    done: usize,
    /// The parts that are open, each with its end, the innermost last.
    open: Vec<(Part, usize)>,
    pieces: Vec<Piece<'a>>,
}

impl Marker<'_, '_> {
    fn open(&mut self, span: usize, is_first: bool) {
        let own_end = self.spans[span].range.end;
        let end = self.open.last().map_or(own_end, |&(_, outer_end)| own_end.min(outer_end));
        let part = Part { span, is_first, is_last: end == own_end };
        self.open.push((part, end));
        self.pieces.push(Piece::Open(part));
    }

    /// Adds the text up to this byte, and the marks of all that ends by then.
    fn advance_to(&mut self, byte: usize) {
        while let Some(&(_, end)) = self.open.last().filter(|(_, end)| *end <= byte) {
            self.add_text_to(end);
            let closed = self.open.split_off(self.open.partition_point(|&(_, own)| own > end));
            self.pieces.extend(closed.iter().rev().map(|&(part, _)| Piece::Close(part)));
            for (part, _) in closed.into_iter().filter(|(part, _)| !part.is_last) {
                self.open(part.span, false);
            }
        }
        self.add_text_to(byte);
    }

    fn add_text_to(&mut self, byte: usize) {
        if self.done < byte {
            self.pieces.push(Piece::Text(&self.text[self.done..byte]));
            self.done = byte;
        }
    }
}
