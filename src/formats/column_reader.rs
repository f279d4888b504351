//! A column file that is to be tagged, a sentence at a time.

use std::collections::VecDeque;
use std::path::Path;

use super::affix::Affix;
use super::layout::{self, SAMPLE_BYTES};
use super::options::ReadOptions;
use super::table::cells::Row;
use super::table::token_rows::{Gatherer, Rows, TokenRows};
use crate::error::{Error, Result};
use crate::io::text::Lines;

/// Reads a column file, whether or not it has tags. It never waits for more than the sentence that
/// is asked for, since a program may be waiting for the answer.
pub(crate) struct ColumnReader {
    lines: Lines<'static>,
    options: ReadOptions,
    /// The start of the file. The layout is found again each time that this has doubled, so that a
    /// short first sentence does not settle it for the whole stream.
    sample: String,
    sampled_bytes: usize,
    layout: (TokenRows, Option<Affix>),
    gatherer: Gatherer,
    ready: VecDeque<Result<Rows>>,
    line: usize,
    has_ended: bool,
}

impl ColumnReader {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Ok(Self::new(Lines::open(path, options.encoding.as_deref())?, options))
    }

    pub fn new(lines: Lines<'static>, options: &ReadOptions) -> Self {
        Self {
            lines,
            options: ReadOptions {
                token_column: options.token_column.clone(),
                ..Default::default()
            },
            sample: String::new(),
            sampled_bytes: 0,
            layout: Default::default(),
            gatherer: Gatherer::default(),
            ready: VecDeque::new(),
            line: 0,
            has_ended: false,
        }
    }

    /// The lines that have arrived, and at least those up to the end of a sentence.
    fn next_lines(&mut self) -> Result<String> {
        let mut text = String::new();
        let is_settled = self.sampled_bytes >= SAMPLE_BYTES;
        while text.len() < SAMPLE_BYTES {
            let Some(line) = self.lines.next_line()? else {
                self.has_ended = true;
                break;
            };
            let may_pause = is_settled || line.trim().is_empty();
            text.extend([line.trim_start_matches('\u{feff}'), "\n"]);
            if may_pause && !self.lines.has_whole_line() {
                break;
            }
        }
        Ok(text.replace('\r', "\n"))
    }

    fn read_more(&mut self) -> Result<()> {
        let text = self.next_lines()?;
        if self.sampled_bytes < SAMPLE_BYTES {
            self.sample += &text;
            if self.sample.len() >= (2 * self.sampled_bytes).min(SAMPLE_BYTES) {
                let layout = layout::untagged(&self.sample, &self.options);
                self.layout =
                    layout.map_err(|fault| Error::data(self.lines.name(), None, fault))?;
                // Comments alone say nothing of the layout.
                if self.layout.0.width == 0 {
                    self.sample.clear();
                }
                self.sampled_bytes = self.sample.len();
            }
        }
        let (layout, affix) = &self.layout;
        let checked = |mut rows: Rows| match rows.faults.first() {
            Some((line, fault)) => Err(Error::data(self.lines.name(), *line, fault.clone())),
            None => {
                rows.affix = *affix;
                Ok(rows)
            }
        };
        let mut row = Row::default();
        for line in text.lines() {
            self.line += 1;
            layout.syntax.split(line, self.line, Some(layout.width), &mut row);
            self.ready.extend(self.gatherer.push(&row, layout).map(checked));
        }
        if self.has_ended {
            self.ready.extend(self.gatherer.finish().map(checked));
        }
        self.gatherer.check_length().map_err(|fault| self.lines.error(fault))
    }
}

impl Iterator for ColumnReader {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.has_ended {
            if let Err(error) = self.read_more() {
                self.has_ended = true;
                self.ready.push_back(Err(error));
            }
        }
        self.ready.pop_front()
    }
}
