//! A tag set as it meets a corpus: fitted to it, grown by it, or checked against it.

use super::corpus::Corpus;
use crate::error::{Error, Result};
use crate::tags::{
    Nesting, Role, Scheme, Spelling, StoredTagSet, Tag, TagSet, TagShape, Task, find_type,
};

impl TagSet {
    /// The tags for training on `corpus`: its own, or all those of the scheme `inner`.
    pub fn fit(corpus: &Corpus, inner: Option<Scheme>) -> Result<Self> {
        let task = corpus.given_task();
        let tags = if task == Task::Spans { vec![Tag::OUTSIDE] } else { Vec::new() };
        let nesting = Nesting::default();
        let mut stored =
            StoredTagSet { task, types: Vec::new(), tags, data: corpus.spelling(), inner, nesting };
        if corpus.labels_words() {
            stored.data = Spelling::new(Scheme::Bioes, TagShape::TypeOnly);
            stored.inner = Some(inner.unwrap_or(Scheme::Bioes));
        } else if task == Task::Labels {
            stored.inner = None;
        }
        stored.grow(corpus)
    }

    /// This set with the same ids, followed by whatever else `corpus` needs.
    pub fn grow(&self, corpus: &Corpus) -> Result<Self> {
        self.check_task(corpus)?;
        self.stored.clone().grow(corpus)
    }

    /// Refuses a corpus of another task, or with tags of characters where the model labels words.
    pub fn check_task(&self, corpus: &Corpus) -> Result<()> {
        let found = if self.labels_words() { corpus.given_task() } else { corpus.task() };
        if found != self.task() {
            let message = format!("its task is {found}, but the model's is {}", self.task());
            return Err(refusal(corpus, message));
        }
        let is_own_tag =
            |name: &&String| self.names().contains(name) && !self.types().contains(name);
        if self.labels_words()
            && let Some(tag) = corpus.types().iter().find(is_own_tag)
        {
            let message = format!(
                "it has tags of characters, such as {tag:?}, but the model labels words; \
                 give a file with a label for each word"
            );
            return Err(refusal(corpus, message));
        }
        Ok(())
    }

    /// For each type of `corpus`, the same type in this set.
    pub fn labels_of(&self, corpus: &Corpus) -> Vec<Option<usize>> {
        let is_word = self.task() == Task::Segmentation;
        corpus.types().iter().map(|name| self.find_type(name).or(is_word.then_some(0))).collect()
    }

    /// A warning about the types of `corpus` that this set lacks, if there are any.
    pub fn unseen_warning(&self, corpus: &Corpus) -> Option<String> {
        let unseen = corpus.types_in_use().filter(|name| self.find_type(name).is_none());
        let unseen: Vec<_> = unseen.map(|name| name.escape_debug().to_string()).collect();
        if unseen.is_empty() || self.task() == Task::Segmentation {
            return None;
        }
        let names = unseen.join(", ");
        Some(format!("{}: training never saw {names}, which will count as missed", corpus.name()))
    }
}

impl StoredTagSet {
    fn grow(mut self, corpus: &Corpus) -> Result<TagSet> {
        let known = self.types.len();
        let roles = self.roles_needed(corpus);
        for name in corpus.types_in_use() {
            let label = find_type(&self.types[..known], name).unwrap_or_else(|| {
                self.types.push(name.clone());
                self.types.len() - 1
            });
            let needed = roles[corpus.types().partition_point(|other| other < name)];
            for role in Role::IN_SPAN.into_iter().filter(|&role| needed[role as usize]) {
                if !self.tags.contains(&Tag { role, label }) {
                    self.tags.push(Tag { role, label });
                }
            }
        }
        if self.types.is_empty() {
            return Err(refusal(corpus, "nothing is labelled in it to learn from".into()));
        }
        TagSet::try_from(self).map_err(|message| refusal(corpus, message))
    }

    /// For each type of `corpus`, which of `Role::IN_SPAN` it needs a tag for.
    fn roles_needed(&self, corpus: &Corpus) -> Vec<[bool; 4]> {
        let scheme = self.scheme();
        let tags_show_all = || {
            !(corpus.is_partial() || corpus.has_open_types() || corpus.first_overlap().is_some())
        };
        let may_need_any = self.task == Task::Spans && !tags_show_all();
        if self.inner.is_some() || self.task == Task::Segmentation || may_need_any {
            let all = Role::IN_SPAN.map(|role| scheme.roles().contains(&role));
            return vec![all; corpus.types().len()];
        }
        let always = Role::IN_SPAN.map(|role| role == Role::Single && self.task == Task::Labels);
        let mut roles = vec![always; corpus.types().len()];
        for sentence in corpus.sentences() {
            let tags = scheme.encode(&corpus.spans(sentence), sentence.len());
            for tag in tags.into_iter().filter(|&tag| tag != Tag::OUTSIDE) {
                roles[tag.label][tag.role as usize] = true;
            }
        }
        roles
    }
}

fn refusal(corpus: &Corpus, message: String) -> Error {
    Error::data(corpus.name(), None, message)
}
