//! What the tags of a file mean: its task, its types and the way that it spells them.

use std::cmp::Reverse;

use super::faults::Remedy;
use super::options::ReadOptions;
use crate::corpus::Sentence;
use crate::corpus::inventory::{TagCell, TagInventory, UNKNOWN, is_kept};
use crate::message::Advice;
use crate::tags::{Role, Scheme, Spelling, Tag, TagParts, TagShape, Task};
use crate::wording::excerpt;

/// The cells that are not tags of the task, such as a bare `PER` among `B-PER` and `O`.
pub(super) struct StrayTags {
    task: Task,
    /// Their ids, sorted.
    pub cells: Vec<u32>,
    pub remedy: Option<Remedy>,
}

impl StrayTags {
    pub fn describe(&self, cell: &TagCell) -> String {
        let example = if self.task == Task::Spans { "B-PER, I-PER or O" } else { "B, M, E or S" };
        format!("{} is not a tag such as {example}", excerpt(&cell.text))
    }
}

impl TagInventory {
    pub(super) fn new(
        cells: Vec<TagCell>,
        sentences: &[Sentence],
        task: Option<Task>,
        options: &ReadOptions,
    ) -> Result<Self, StrayTags> {
        let task = task.unwrap_or_else(|| guess_task(&cells));
        let spelling = Spelling::new(Scheme::Bioes, TagShape::TypeOnly);
        let mut inventory = Self { task, spelling, types: Vec::new(), cells, checksum: 0 };
        if task == Task::Labels {
            inventory.read_labels(sentences, options.alternatives);
        } else {
            inventory.check_span_tags(options)?;
            inventory.read_spans(&options.labels);
            inventory.spelling.scheme = inventory.guess_scheme(sentences.iter());
        }
        Ok(inventory)
    }

    fn read_labels(&mut self, sentences: &[Sentence], alternatives: bool) {
        // Some tag sets give each punctuation mark itself for a tag.
        let mut rows = sentences.iter().flat_map(|s| s.tokens().zip(s.cells.iter()));
        let has_unknown = rows.any(|(token, &cell)| {
            self.cells[cell as usize].text == UNKNOWN && !matches!(token, "?" | "？")
        });
        let single = |label: &str| (Role::Single, label.to_owned());
        let meanings = self.cells.iter().map(|cell| match cell.text.as_str() {
            UNKNOWN if has_unknown => Vec::new(),
            text if alternatives && text != UNKNOWN => choices(text).map(single).collect(),
            text => vec![single(text)],
        });
        self.set_meanings(meanings.collect());
    }

    fn check_span_tags(&self, options: &ReadOptions) -> Result<(), StrayTags> {
        let has_types = written_tags(&self.cells).any(|(tag, _)| tag.is_typed());
        let is_stray = |tag: TagParts| match self.task {
            Task::Segmentation => tag.is_outside() || tag.shape == TagShape::TypeOnly,
            _ => has_types && !tag.is_typed() && !tag.is_outside(),
        };
        let mut cells = Vec::new();
        for (id, cell) in (0..).zip(&self.cells) {
            if choices(&cell.text).map(TagParts::parse).any(is_stray) {
                cells.push(id);
            }
        }
        let Some(&first) = cells.first() else { return Ok(()) };
        let text = &self.cells[first as usize].text;
        let remedy = if self.task == Task::Spans && cells.len() == 1 && looks_like_outside(text) {
            Some(Remedy::new(
                Advice::Pair("rename", text.clone(), "O".into()),
                "if it marks no entity",
            ))
        } else {
            let remedy = Remedy::new(
                Advice::value("task", Task::Labels),
                "if each tag is a label of its own",
            );
            options.rules.is_none().then_some(remedy)
        };
        Err(StrayTags { task: self.task, cells, remedy })
    }

    fn read_spans(&mut self, kept: &[String]) {
        let mut written: Vec<_> = written_tags(&self.cells).collect();
        written.sort_by_key(|(_, cell)| Reverse(cell.count));
        let within = || written.iter().filter(|(tag, _)| !tag.is_outside());
        let bare = within().any(|(tag, _)| tag.shape == TagShape::TypeOnly);

        let is_lower = |cell: &TagCell| !cell.text.chars().any(char::is_uppercase);
        let shape = match within().next() {
            Some(_) if bare => TagShape::TypeOnly,
            Some((tag, _)) => tag.shape,
            None => TagShape::Prefix('-'),
        };
        self.spelling = Spelling::new(Scheme::Bio, shape);
        self.spelling.lower_case = written.iter().all(|(_, cell)| is_lower(cell));
        for (tag, _) in within().rev().filter(|_| !bare) {
            self.spelling.letters[tag.role as usize] = tag.letter.to_ascii_uppercase();
        }

        // A tag wholly in lower case has lost the case of its type: take it from another tag.
        let restore_case = |kind: &str| {
            let cased = within().filter(|(_, cell)| !is_lower(cell)).map(|(tag, _)| tag.kind);
            let mut same = cased.filter(|other| other.to_lowercase() == kind);
            same.next().map_or_else(|| kind.to_uppercase(), str::to_owned)
        };
        let meaning = |text: &str| {
            let tag = TagParts::parse(text);
            let tag = if bare && !tag.is_outside() { TagParts::bare(text) } else { tag };
            let lower = tag.letter.is_lowercase() || self.spelling.lower_case;
            let kind = match tag.kind {
                _ if self.task == Task::Segmentation && tag.kind.is_empty() => "WORD".to_owned(),
                "" => "ENTITY".to_owned(),
                kind if lower && !kind.chars().any(char::is_uppercase) => restore_case(kind),
                kind => kind.to_owned(),
            };
            let role = if is_kept(kept, &kind) { tag.role } else { Role::Outside };
            (role, kind)
        };
        let meanings = self.cells.iter().map(|cell| choices(&cell.text).map(meaning).collect());
        self.set_meanings(meanings.collect());
    }

    /// Numbers the types, and gives each cell its tags.
    fn set_meanings(&mut self, meanings: Vec<Vec<(Role, String)>>) {
        let within = meanings.iter().flatten().filter(|(role, _)| *role != Role::Outside);
        self.types = within.map(|(_, kind)| kind.clone()).collect();
        self.types.sort_unstable();
        self.types.dedup();
        for (cell, meaning) in self.cells.iter_mut().zip(&meanings) {
            for (role, kind) in meaning {
                let tag = match self.types.binary_search(kind) {
                    Ok(label) if *role != Role::Outside => Tag { role: *role, label },
                    _ => Tag::OUTSIDE,
                };
                if !cell.tags.contains(&tag) {
                    cell.tags.push(tag);
                }
            }
        }
    }
}

/// Whether it is one of the other names that people give to `O`.
pub(super) fn looks_like_outside(name: &str) -> bool {
    const NAMES: [&str; 13] = [
        "0", "_", "-", "other", "others", "out", "outside", "none", "null", "nan", "no", "oth",
        "其他",
    ];
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The alternatives of a cell such as `B-PER|B-ORG`; none if it leaves the tag unknown.
fn choices(text: &str) -> impl Iterator<Item = &str> {
    let parts = || text.split('|').map(str::trim);
    let unknown = parts().any(|part| part == UNKNOWN);
    let count = if parts().any(str::is_empty) { 1 } else { usize::MAX };
    text.splitn(count, '|').map(str::trim).filter(move |_| !unknown)
}

fn written_tags(cells: &[TagCell]) -> impl Iterator<Item = (TagParts<'_>, &TagCell)> {
    cells.iter().flat_map(|cell| choices(&cell.text).map(move |tag| (TagParts::parse(tag), cell)))
}

fn guess_task(cells: &[TagCell]) -> Task {
    let (outside, within): (Vec<_>, Vec<_>) =
        written_tags(cells).partition(|(tag, _)| tag.is_outside());
    let tags = || within.iter().map(|(tag, _)| tag);
    let typed = tags().filter(|tag| tag.is_typed()).count();
    let opens = tags().any(|tag| tag.shape != TagShape::TypeOnly && tag.role.joins_right());
    let is_word = |tag: &TagParts| {
        let kind = tag.kind.to_uppercase();
        tag.shape != TagShape::TypeOnly && matches!(kind.as_str(), "" | "SEG" | "CWS" | "WORD")
    };
    let tokens =
        |tags: &[(TagParts, &TagCell)]| tags.iter().map(|(_, cell)| cell.count).sum::<usize>();
    if opens && tags().all(is_word) {
        if outside.is_empty() { Task::Segmentation } else { Task::Spans }
    } else if typed == within.len()
        || (opens && 2 * typed >= within.len())
        || tokens(&outside) > tokens(&within)
    {
        Task::Spans
    } else {
        Task::Labels
    }
}
