//! From the names of a classifier's outputs to a set of tags.

use crate::message::{Advice, Message, message};
use crate::tags::{Role, Scheme, Spelling, StoredTagSet, Tag, TagParts, TagSet, TagShape, Task};

/// Outputs for padding and the ends of a window. No token is meant to get them.
const NO_TAGS: [&str; 8] = ["[PAD]", "[CLS]", "[SEP]", "PAD", "<pad>", "<s>", "</s>", "-100"];
/// Among tags of spans, this is the output for a token's later pieces. Elsewhere it is a label.
const LATER_PIECE: &str = "X";

/// A classifier's outputs as tags.
pub(super) struct Labels {
    stored: StoredTagSet,
    /// The output of each tag.
    pub outputs: Vec<usize>,
}

impl Labels {
    pub fn read(names: &[String]) -> Result<Self, Message> {
        let advice = Advice::List("tag-names", ["O", "B-PER", "I-PER"].map(String::from).into());
        if names.iter().any(|name| name.starts_with("LABEL_")) {
            let fault =
                format!("its {} outputs have no names; give them in order, as in ", names.len());
            return Err(message![fault, advice]);
        }
        let mut written =
            Vec::from_iter(names.iter().map(|name| TagParts::parse(name)).enumerate());
        written.retain(|&(output, _)| !NO_TAGS.contains(&names[output].as_str()));
        let task = task_of(&written);
        if task != Task::Labels {
            written.retain(|&(output, _)| names[output] != LATER_PIECE);
        }
        // With no typed tags, `S` or `B` beside `PER` is a label too, and each run of one is a span.
        let bare = written.iter().find(|(_, tag)| tag.shape == TagShape::TypeOnly).map(|tag| tag.0);
        let has_typed = written.iter().any(|(_, tag)| tag.is_typed());
        match bare {
            Some(output) if task == Task::Spans && has_typed => {
                let fault = format!("its label {:?} is no tag of a span", names[output]);
                return Err(message![fault, "; give all their names in order, as in ", advice]);
            }
            None if task != Task::Labels => {}
            _ => {
                for (output, tag) in written.iter_mut().filter(|(_, tag)| !tag.is_outside()) {
                    *tag = TagParts::bare(&names[*output]);
                }
            }
        }
        written.sort_by_key(|(_, tag)| !tag.is_outside());

        let mut types: Vec<String> = Vec::new();
        let mut tags = Vec::new();
        for (output, tag) in &written {
            let tag = to_tag(tag, task, &mut types);
            if tags.contains(&tag) {
                return Err(format!("two of its outputs stand for {:?}", names[*output]).into());
            }
            tags.push(tag);
        }
        if types.is_empty() {
            return Err("its labels have no type to find".into());
        }
        let data = spelling(&written, task);
        let stored =
            StoredTagSet { task, types, tags, data, inner: None, nesting: Default::default() };
        Ok(Self { stored, outputs: written.iter().map(|&(output, _)| output).collect() })
    }

    pub fn tags(&self) -> &[Tag] {
        &self.stored.tags
    }

    /// Whether the names would do for IOB1 as well as for BIO.
    pub fn may_be_iob1(&self) -> bool {
        self.stored.task == Task::Spans && self.stored.data.scheme == Scheme::Bio
    }

    /// The tag set, in the `scheme` that the names suggest unless one is given.
    pub fn to_tag_set(&self, scheme: Option<Scheme>) -> Result<TagSet, Message> {
        let mut stored = self.stored.clone();
        if let Some(scheme) = scheme {
            if stored.task == Task::Labels || scheme.roles() != stored.data.scheme.roles() {
                return Err(format!("its labels are not those of the scheme {scheme}").into());
            }
            stored.data.scheme = scheme;
        }
        Ok(TagSet::try_from(stored)?)
    }
}

fn task_of(written: &[(usize, TagParts)]) -> Task {
    let tags = || written.iter().map(|(_, tag)| tag);
    if tags().any(TagParts::is_outside) {
        Task::Spans
    } else if tags().all(|tag| tag.shape == TagShape::RoleOnly || tag.kind == LATER_PIECE) {
        Task::Segmentation
    } else {
        Task::Labels
    }
}

/// Adds its type to `types`, if that is new.
fn to_tag(written: &TagParts, task: Task, types: &mut Vec<String>) -> Tag {
    let name = match written.kind {
        _ if written.is_outside() => return Tag::OUTSIDE,
        "" if task == Task::Segmentation => "WORD",
        "" => "ENTITY",
        name => name,
    };
    let label = types.iter().position(|known| known == name).unwrap_or_else(|| {
        types.push(name.into());
        types.len() - 1
    });
    Tag { role: if task == Task::Labels { Role::Single } else { written.role }, label }
}

fn spelling(written: &[(usize, TagParts)], task: Task) -> Spelling {
    let within = || written.iter().map(|(_, tag)| tag).filter(|tag| !tag.is_outside());
    let has_letter = |letter| within().any(|tag| tag.letter.eq_ignore_ascii_case(&letter));
    let has_beginning = |kind| within().any(|tag| tag.kind == kind && tag.role == Role::Begin);
    let scheme = if task == Task::Labels {
        Scheme::Bioes
    } else if within().all(|tag| tag.role.joins_right()) {
        // In BIO, a type with no tag to begin it could never be found.
        if within().all(|tag| has_beginning(tag.kind)) { Scheme::Bio } else { Scheme::Iob1 }
    } else if has_letter('M') {
        Scheme::Bmes
    } else if has_letter('L') || has_letter('U') {
        Scheme::Bilou
    } else {
        Scheme::Bioes
    };
    Spelling::new(scheme, within().next().map_or(TagShape::TypeOnly, |tag| tag.shape))
}

#[cfg(test)]
mod tests {
    use super::{Labels, Scheme, Task};

    fn read(names: &str) -> Result<Labels, super::Message> {
        Labels::read(&Vec::from_iter(names.split(' ').map(String::from)))
    }

    #[test]
    fn names_give_the_task_the_scheme_and_the_tags_with_outside_first() {
        for (names, task, scheme, tags) in [
            ("B-PER I-PER O", Task::Spans, Scheme::Bio, "O B-PER I-PER"),
            ("[PAD] O B_A I_A X [CLS]", Task::Spans, Scheme::Bio, "O B_A I_A"),
            ("O I-PER B-LOC I-LOC", Task::Spans, Scheme::Iob1, "O I-PER B-LOC I-LOC"),
            ("O PER LOC", Task::Spans, Scheme::Iob1, "O PER LOC"),
            ("B I O", Task::Spans, Scheme::Bio, "O B I"),
            ("O B-A M-A E-A S-A", Task::Spans, Scheme::Bmes, "O B-A M-A E-A S-A"),
            ("O B-A I-A L-A U-A", Task::Spans, Scheme::Bilou, "O B-A I-A L-A U-A"),
            ("B I", Task::Segmentation, Scheme::Bio, "B I"),
            ("NOUN X B-NOUN S", Task::Labels, Scheme::Bioes, "NOUN X B-NOUN S"),
        ] {
            let labels = read(names).unwrap();
            let set = labels.to_tag_set(None).unwrap();
            assert_eq!((set.task(), set.scheme(), &*set.names().join(" ")), (task, scheme, tags));
            let own = Vec::from_iter(names.split(' '));
            assert!(labels.outputs.iter().map(|&output| own[output]).eq(tags.split(' ')));
        }
    }

    #[test]
    fn names_that_make_no_tag_set_are_refused() {
        for (names, cause) in [
            ("LABEL_0 LABEL_1", "2 outputs have no names"),
            ("O B-A I-A PER", "\"PER\" is no tag of a span"),
            ("O B-A B-A", "two of its outputs"),
            ("O", "no type"),
        ] {
            assert!(read(names).err().unwrap().contains(cause), "{names}");
        }
        assert!(read("O B-A I-A").unwrap().to_tag_set(Some(Scheme::Bioes)).is_err());
    }
}
