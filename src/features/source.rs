//! The kinds of input that are looked up in a table.

/// Where the ids of one table come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Tokens,
    Bigrams,
    Capitals,
    Gazetteer(usize),
    Column(usize),
    Characters,
    Sparse,
}

impl Source {
    /// The name of its table.
    pub fn name(self) -> String {
        match self {
            Self::Tokens => "embedding".into(),
            Self::Bigrams => "bigrams".into(),
            Self::Capitals => "capitals".into(),
            Self::Gazetteer(i) => format!("gazetteers.{i}"),
            Self::Column(i) => format!("columns.{i}"),
            Self::Characters => "characters".into(),
            Self::Sparse => "sparse".into(),
        }
    }
}
