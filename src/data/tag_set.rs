//! The tags of a model, numbered.

use serde::{Deserialize, Serialize};

use super::spelling::{Shape, Spelling};
use super::{Corpus, MAX_TAGS, Role, Scheme, Span, Tag, Task, spans_of};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(crate) struct TagSet {
    stored: Stored,
    names: Vec<String>,
    /// For each type, the id of its tag in each of `Role::IN_SPAN`.
    ids: Vec<[Option<u32>; 4]>,
}

/// What a model file holds of a tag set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    task: Task,
    types: Vec<String>,
    tags: Vec<Tag>,
    /// How the training data spelled its tags.
    data: Spelling,
    /// The model's scheme, unless it has the data's own tags. If the task is labels, a scheme means
    /// that the model reads characters, and finds each word as a span whose type is its label.
    inner: Option<Scheme>,
}

impl TagSet {
    /// The tags for training on `corpus`: its own, or all those of the scheme `inner`.
    pub fn fit(corpus: &Corpus, inner: Option<Scheme>) -> Result<Self> {
        let task = corpus.task_as_read();
        let tags = if task == Task::Spans { vec![Tag::OUTSIDE] } else { Vec::new() };
        let mut stored = Stored { task, types: Vec::new(), tags, data: corpus.spelling(), inner };
        if corpus.labels_words() {
            stored.data = Spelling::new(Scheme::Bioes, Shape::TypeOnly);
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
        let found = if self.labels_words() { corpus.task_as_read() } else { corpus.task() };
        if found != self.task() {
            let message = format!("its task is {found}, but the model's is {}", self.task());
            return Err(refusal(corpus, message));
        }
        let is_own_tag = |name: &&String| self.names.contains(name) && !self.types().contains(name);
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

    /// Whether its tokens are characters, and its spans are words with their labels.
    pub fn labels_words(&self) -> bool {
        self.task() == Task::Labels && self.stored.inner.is_some()
    }

    /// Whether its spans are words, so that each token is in one.
    pub fn finds_words(&self) -> bool {
        self.task() == Task::Segmentation || self.labels_words()
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn task(&self) -> Task {
        self.stored.task
    }

    /// The scheme of the model's own tags. For a label a token it is BIOES, with every tag single.
    pub fn scheme(&self) -> Scheme {
        self.stored.scheme()
    }

    /// The entity types, or the labels.
    pub fn types(&self) -> &[String] {
        &self.stored.types
    }

    /// The first of its types, for a message.
    pub fn listed_types(&self) -> String {
        let shown: Vec<_> = self.types().iter().take(50).map(|kind| format!("{kind:?}")).collect();
        let more = if self.types().len() > shown.len() { " and more" } else { "" };
        format!("{}{more}", shown.join(", "))
    }

    /// The index of a type, in whatever case it is written.
    pub fn find_type(&self, name: &str) -> Option<usize> {
        find_type(self.types(), name)
    }

    /// The role and type of each tag, by id.
    pub fn tags(&self) -> &[Tag] {
        &self.stored.tags
    }

    /// The id of a tag, if the set has it.
    pub fn id(&self, tag: Tag) -> Option<u32> {
        match tag.role {
            Role::Outside => (self.tags()[0] == Tag::OUTSIDE).then_some(0),
            role => self.ids.get(tag.label)?[role as usize],
        }
    }

    pub fn can_start(&self, j: usize) -> bool {
        self.scheme().allows(Tag::OUTSIDE, self.tags()[j])
    }

    pub fn can_follow(&self, i: usize, j: usize) -> bool {
        self.scheme().allows(self.tags()[i], self.tags()[j])
    }

    pub fn can_end(&self, j: usize) -> bool {
        self.scheme().allows(self.tags()[j], Tag::OUTSIDE)
    }

    /// Whether tag `j`, after tag `i`, is in the same span. A span of any path, legal or not, is a
    /// longest run of such pairs.
    pub fn continues(&self, i: usize, j: usize) -> bool {
        self.tags()[i].is_continued_by(self.tags()[j])
    }

    /// For each type of `corpus`, the same type in this set.
    pub fn labels_of(&self, corpus: &Corpus) -> Vec<Option<usize>> {
        let is_word = self.task() == Task::Segmentation;
        corpus.types().iter().map(|name| self.find_type(name).or(is_word.then_some(0))).collect()
    }

    /// A warning about the types of `corpus` that this set lacks, if there are any.
    pub fn unseen_warning(&self, corpus: &Corpus) -> Option<String> {
        let unseen = types_in_use(corpus).filter(|name| self.find_type(name).is_none());
        let unseen: Vec<_> = unseen.map(|name| name.escape_debug().to_string()).collect();
        if unseen.is_empty() || self.task() == Task::Segmentation {
            return None;
        }
        let names = unseen.join(", ");
        Some(format!("{}: training never saw {names}, which will count as missed", corpus.name()))
    }

    /// The spans of a path: entities, words, or one for each token if each has a label.
    pub fn spans(&self, path: &[u32]) -> Vec<Span> {
        spans_of(path.iter().map(|&id| self.tags()[id as usize]))
    }

    /// A path as the training data would have it.
    pub fn spell(&self, path: &[u32]) -> Vec<String> {
        if self.stored.inner.is_none() {
            return path.iter().map(|&id| self.names[id as usize].clone()).collect();
        }
        self.spell_spans(&self.spans(path), path.len())
    }

    /// The tags that the training data would give a sentence of `length` tokens with these spans.
    pub fn spell_spans(&self, spans: &[Span], length: usize) -> Vec<String> {
        let tags = self.stored.data.scheme.encode(spans, length);
        tags.into_iter().map(|tag| self.stored.name(&self.stored.data, tag)).collect()
    }
}

impl Stored {
    fn scheme(&self) -> Scheme {
        self.inner.unwrap_or(self.data.scheme)
    }

    fn name(&self, spelling: &Spelling, tag: Tag) -> String {
        spelling.write(tag.role, self.types.get(tag.label).map_or("", String::as_str))
    }

    fn grow(mut self, corpus: &Corpus) -> Result<TagSet> {
        let known = self.types.len();
        let roles = self.roles_needed(corpus);
        for name in types_in_use(corpus) {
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
        let is_partial_spans = self.task == Task::Spans && corpus.is_partial();
        if self.inner.is_some() || self.task == Task::Segmentation || is_partial_spans {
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

impl TryFrom<Stored> for TagSet {
    type Error = String;

    fn try_from(stored: Stored) -> std::result::Result<Self, String> {
        if !(1..=MAX_TAGS).contains(&stored.tags.len()) {
            return Err(format!(
                "its {} types need {} tags, and the limit is {MAX_TAGS}; was a column of tokens \
                 taken for the tags?",
                stored.types.len(),
                stored.tags.len()
            ));
        }
        let mut ids = vec![[None; 4]; stored.types.len()];
        for (id, tag) in (0..).zip(&stored.tags) {
            if tag.role != Role::Outside {
                let of_type = ids.get_mut(tag.label).ok_or("a tag has no type")?;
                of_type[tag.role as usize] = Some(id);
            }
        }
        let spelling = stored.inner.map_or(stored.data, |inner| stored.data.in_scheme(inner));
        let names = stored.tags.iter().map(|&tag| stored.name(&spelling, tag)).collect();
        Ok(Self { stored, names, ids })
    }
}

impl From<TagSet> for Stored {
    fn from(set: TagSet) -> Self {
        set.stored
    }
}

/// The index of `name` in `types`, or failing that of the same name in another case.
pub(crate) fn find_type(types: &[String], name: &str) -> Option<usize> {
    let exact = types.iter().position(|kind| kind == name);
    exact.or_else(|| types.iter().position(|kind| kind.eq_ignore_ascii_case(name)))
}

/// The types that the sentences have, which in a part of a file may not be all of the file's.
fn types_in_use(corpus: &Corpus) -> impl Iterator<Item = &String> {
    let mut used = vec![false; corpus.types().len()];
    for sentence in corpus.sentences() {
        for tag in (0..sentence.len()).flat_map(|i| corpus.allowed_tags(sentence, i)) {
            if tag.role != Role::Outside {
                used[tag.label] = true;
            }
        }
    }
    corpus.types().iter().zip(used).filter_map(|(name, used)| used.then_some(name))
}

fn refusal(corpus: &Corpus, message: String) -> Error {
    Error::data(corpus.name(), None, message)
}
