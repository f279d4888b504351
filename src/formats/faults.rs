//! The faulty sentences or records of a file: listed in one error, or left out with one warning.

use crate::wording::counted;

/// How many faults of a kind a message lists.
pub(super) const LISTED: usize = 3;

#[derive(Default)]
pub(super) struct Faults {
    /// The first few, each with its line if it has one.
    listed: Vec<(Option<usize>, String)>,
    count: usize,
    /// What else may help, such as reading the file in another format.
    pub advice: Option<String>,
}

impl Faults {
    /// Notes one sentence or record that cannot be read.
    pub fn add(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>) {
        self.count += 1;
        if self.listed.len() < LISTED {
            self.listed.push((line.into(), message.into()));
        }
    }

    /// The line and the message to refuse the file with, given how many records are sound.
    pub fn refusal(&self, sound: usize, skip_bad: bool) -> Option<(Option<usize>, String)> {
        let (first_line, first) = self.listed.first()?;
        if skip_bad && sound > 0 {
            return None;
        }
        let mut message = first.clone();
        if let Some(advice) = &self.advice {
            message += &format!("; {advice}");
        }
        for (line, other) in &self.listed[1..] {
            match line {
                Some(line) => message += &format!("\n  line {line}: {other}"),
                None => message += &format!("\n  {other}"),
            }
        }
        if self.count > LISTED {
            message += &format!("\n  and {}", counted(self.count - LISTED, "more fault"));
        }
        // Where most of a file is faulty, the rest is likely to be misread too.
        if sound >= self.count {
            message += &format!("\n{}", skipping_hint(self.count));
        }
        Some((*first_line, message))
    }

    /// The line and the message that say what was left out.
    pub fn warning(&self) -> Option<(Option<usize>, String)> {
        let (line, first) = self.listed.first()?;
        let records = counted(self.count, "faulty record");
        Some((*line, format!("left out {records}, of which this is the first: {first}")))
    }
}

pub(super) fn skipping_hint(faulty: usize) -> String {
    format!("give --skip-bad to leave out {}", counted(faulty, "faulty record"))
}
