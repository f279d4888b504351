//! A model's name on the hub, and its place in the cache.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::environment;
use crate::error::Error;

const DEFAULT_REVISION: &str = "main";

/// `name` or `owner/name`, and after an `@` any branch, tag or commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HubName<'a> {
    pub(super) repository: &'a str,
    pub(super) revision: &'a str,
}

impl<'a> HubName<'a> {
    /// `None` for a path, even a mistyped one: its first part exists here, or it has a file
    /// extension, or the hub would not allow it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (repository, revision) = text.split_once('@').unwrap_or((text, DEFAULT_REVISION));
        let is_allowed = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let ending = text.rsplit_once('.').map_or("", |(_, ending)| ending);
        let has_extension = ending.starts_with(|c: char| c.is_ascii_alphabetic())
            && ending.chars().all(|c| c.is_ascii_alphanumeric());
        let is_name = repository.split('/').count() <= 2
            && repository.split('/').chain(revision.split('/')).all(is_allowed)
            && !has_extension
            && !Path::new(text.split('/').next()?).exists();
        is_name.then_some(Self { repository, revision })
    }

    /// The folder of this revision in the cache. It may lack files.
    pub fn snapshot(&self) -> Option<PathBuf> {
        let all = self.cache_folder()?;
        let commit = fs::read_to_string(all.join("refs").join(self.revision));
        let folder = all.join("snapshots").join(commit.as_deref().unwrap_or(self.revision).trim());
        folder.is_dir().then_some(folder)
    }

    /// The error of a download that has failed.
    pub fn refusal(&self, cause: impl fmt::Display) -> Error {
        let message =
            format!("there is no such file or folder, and it cannot be downloaded: {cause}");
        Error::data(self.to_string(), None, message)
    }

    /// Where the cache keeps all revisions.
    pub(super) fn cache_folder(&self) -> Option<PathBuf> {
        Some(environment::cache()?.join(format!("models--{}", self.repository.replace('/', "--"))))
    }
}

impl fmt::Display for HubName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.revision {
            DEFAULT_REVISION => f.write_str(self.repository),
            revision => write!(f, "{}@{revision}", self.repository),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::HubName;

    #[test]
    fn a_mistyped_path_is_not_taken_for_a_name() {
        let names = "roberta-base google-bert/bert-base-chinese dmis-lab/biobert-v1.1 \
                     a/b@refs/pr/4 a/b@v1.0";
        for name in names.split(' ') {
            assert_eq!(HubName::parse(name).unwrap().to_string(), name);
        }
        let paths = " src src/bert ./bert /bert a/b/c bert/ x.vec a/x.w2v 模型 a@ a@../b x@2.vec";
        for path in paths.split(' ') {
            assert_eq!(HubName::parse(path), None, "{path}");
        }
    }
}
