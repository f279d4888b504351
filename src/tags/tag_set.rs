//! The tags of a model, numbered.

use serde::{Deserialize, Serialize};

use super::levels::{MAX_LEVELS, Nesting};
use super::scheme::{Role, Scheme, Span, Tag, spans_of};
use super::spelling::{Spelling, TagShape};
use super::task::Task;

/// The most tags that a file or a model may have.
pub(crate) const MAX_TAGS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredTagSet", try_from = "StoredTagSet")]
pub(crate) struct TagSet {
    pub stored: StoredTagSet,
    names: Vec<String>,
    /// The names of all levels' tags, one level after another.
    outputs: Vec<String>,
    /// For each type, the id of its tag in each of `Role::IN_SPAN`.
    ids: Vec<[Option<u32>; 4]>,
}

/// What a model file holds of a tag set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredTagSet {
    pub task: Task,
    pub types: Vec<String>,
    pub tags: Vec<Tag>,
    /// How the training data spelled its tags.
    pub data: Spelling,
    /// The model's scheme, unless it has the data's own tags. If the task is labels, a scheme means
    /// that the model reads characters, and finds each word as a span whose type is its label.
    pub inner: Option<Scheme>,
    /// Each level has all the tags.
    #[serde(default, skip_serializing_if = "Nesting::is_flat")]
    pub nesting: Nesting,
}

impl TagSet {
    /// BIO tags for these entity types, of which there may be 511.
    pub fn of_types(types: &[String]) -> Self {
        let of_type = |label| [Role::Begin, Role::Inside].map(|role| Tag { role, label });
        let stored = StoredTagSet {
            task: Task::Spans,
            types: types.to_vec(),
            tags: [Tag::OUTSIDE].into_iter().chain((0..types.len()).flat_map(of_type)).collect(),
            data: Spelling::new(Scheme::Bio, TagShape::Prefix('-')),
            inner: None,
            nesting: Nesting::default(),
        };
        Self::try_from(stored).expect("there are not too many types")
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

    /// A name for each column of the emissions: `B-PER`, or in a nested model `1:B-PER`.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }

    pub fn nesting(&self) -> &Nesting {
        &self.stored.nesting
    }

    /// The same tags, for spans that may overlap so.
    pub fn with_nesting(&self, nesting: Nesting) -> Result<Self, String> {
        Self::try_from(StoredTagSet { nesting, ..self.stored.clone() })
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

    /// Adds a type that has no tags, so that a rule can give it to a span and the network cannot.
    pub fn add_untagged_type(&mut self, name: &str) {
        self.stored.types.push(name.to_owned());
        self.ids.push([None; 4]);
    }

    /// Whether some tag has this type.
    pub fn has_tags_for(&self, label: usize) -> bool {
        self.ids[label].iter().any(Option::is_some)
    }

    /// Whether its tags have just one type, which is then the first.
    pub fn has_one_type(&self) -> bool {
        self.types().len() == 1 || !self.has_tags_for(1)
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

impl StoredTagSet {
    pub fn scheme(&self) -> Scheme {
        self.inner.unwrap_or(self.data.scheme)
    }

    fn name(&self, spelling: &Spelling, tag: Tag) -> String {
        spelling.write(tag.role, self.types.get(tag.label).map_or("", String::as_str))
    }
}

impl TryFrom<StoredTagSet> for TagSet {
    type Error = String;

    fn try_from(stored: StoredTagSet) -> Result<Self, String> {
        if !(1..=MAX_TAGS).contains(&stored.tags.len()) {
            return Err(format!(
                "its {} types need {} tags, and the limit is {MAX_TAGS}; was a column of tokens \
                 taken for the tags?",
                stored.types.len(),
                stored.tags.len()
            ));
        }
        let levels = stored.nesting.levels;
        if !(1..=MAX_LEVELS).contains(&levels) || levels > 1 && stored.task != Task::Spans {
            return Err(format!(
                "a model whose task is {} cannot have {levels} levels",
                stored.task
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
        let names = Vec::from_iter(stored.tags.iter().map(|&tag| stored.name(&spelling, tag)));
        let of_level = |level| names.iter().map(move |name| format!("{level}:{name}"));
        let outputs =
            if levels == 1 { names.clone() } else { (1..=levels).flat_map(of_level).collect() };
        Ok(Self { stored, names, outputs, ids })
    }
}

impl From<TagSet> for StoredTagSet {
    fn from(set: TagSet) -> Self {
        set.stored
    }
}

/// The index of `name` in `types`, or failing that of the same name in another case.
pub(crate) fn find_type(types: &[String], name: &str) -> Option<usize> {
    let exact = types.iter().position(|kind| kind == name);
    exact.or_else(|| types.iter().position(|kind| kind.eq_ignore_ascii_case(name)))
}
