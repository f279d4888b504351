//! Hugging Face's environment variables, read as its Python client reads them.

use std::env;
use std::path::PathBuf;

/// The first of these variables that is set and not empty, and its value.
pub(super) fn first_set<'a>(names: &[&'a str]) -> Option<(&'a str, String)> {
    names.iter().find_map(|&name| Some((name, env::var(name).ok().filter(|v| !v.is_empty())?)))
}

pub(super) fn is_on(value: &str) -> bool {
    ["1", "ON", "YES", "TRUE"].contains(&value.to_uppercase().as_str())
}

/// The variable that forbids downloading, if one does.
pub(crate) fn offline_switch() -> Option<&'static str> {
    let (name, value) = first_set(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])?;
    is_on(&value).then_some(name)
}

/// The path in a variable. No shell has expanded `~` and `$NAME` in a Dockerfile or a `.env` file.
pub(super) fn path(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    let Some(text) = value.to_str() else { return Some(value.into()) };
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    let expanded = shellexpand::full_with_context_no_errors(text, home, |name| env::var(name).ok());
    Some(expanded.into_owned().into())
}

/// Where the login and, unless it was moved, the cache are kept.
pub(super) fn home() -> Option<PathBuf> {
    let caches = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

pub(super) fn cache() -> Option<PathBuf> {
    let named = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    named.or_else(|| Some(home()?.join("hub")))
}
