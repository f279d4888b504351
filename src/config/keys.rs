//! Which keys there are, and which values each may have.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use toml::{Table, Value};

use crate::tags::{MAX_LEVELS, Task};
use crate::text::Tokenizer;

/// Every dotted key with its base value, whose type is the key's.
pub(super) static BASE: LazyLock<Table> = LazyLock::new(|| {
    flatten(include_str!("../../presets/base.toml").parse().expect("it is valid"))
});

/// The numbers that have a narrower range than 0 to 10⁹.
#[rustfmt::skip]
const RANGES: &[(RangeInclusive<f64>, &[&str])] = &[
    (1.0..=4096.0, &["encoder.hidden", "characters.hidden", "characters.size", "gazetteers.size"]),
    (0.0..=4096.0, &["tokens.size", "vectors.size", "bigrams.size", "capitals.size", "columns.sizes", "head.hidden"]),
    (1.0..=32.0, &["encoder.layers", "encoder.ensemble"]),
    (0.0..=MAX_LEVELS as f64, &["head.levels"]),
    (1.0..=31.0, WIDTHS),
    (1.0..=100_000.0, &["training.epochs", "training.batch_size", "training.batch_tokens"]),
    (1.0..=100_000.0, &["tokens.min_count", "bigrams.min_count", "sparse.min_count"]),
    (0.0..=i64::MAX as f64, &["training.seed"]),
    (0.0..=0.99, &["characters.dropout", "encoder.input_dropout", "encoder.dropout"]),
    (0.0..=0.99, &["training.hold_out", "training.momentum"]),
    (0.0..=1.0, &["tokens.word_dropout", "tokens.rare_word_dropout", "bigrams.word_dropout", "sparse.word_dropout"]),
    (0.0..=1.0, &["recasing.lower", "recasing.sentence", "recasing.upper", "recasing.title", "dictionary.recall"]),
    (0.0..=100.0, &["distillation.temperature", "distillation.swaps", "distillation.rehearsal"]),
];
/// A convolution is centred on its token, so these are odd.
const WIDTHS: &[&str] = &["characters.width", "encoder.width"];
/// The strings that name a file, and so keep their case.
const PATHS: &[&str] = &["vectors.path", "transformer.path"];
const PATH_LISTS: &[&str] = &["gazetteers.paths"];

/// Whether a model that is trained further may get another value: whether no tensor depends on it.
pub(super) fn may_change(key: &str) -> bool {
    let (section, name) = key.split_once('.').unwrap_or(("", key));
    let is_regularisation = matches!(
        name,
        "dropout" | "input_dropout" | "word_dropout" | "rare_word_dropout" | "word_dropout_count"
    );
    is_regularisation
        || matches!(section, "training" | "recasing" | "distillation" | "dictionary")
        || matches!(name, "automatic" | "min_count" | "frozen")
}

/// Whether `value` leaves the choice to training.
pub(super) fn is_automatic(key: &str, value: &Value) -> bool {
    match key {
        "task" | "text.tokenizer" => value.as_str() == Some("auto"),
        "transformer.first_layer" | "transformer.last_layer" | "head.levels" => {
            value.as_integer() == Some(0)
        }
        _ => false,
    }
}

/// From `[a] b = 1` to `"a.b" = 1`.
pub(super) fn flatten(table: Table) -> Table {
    let entries = table.into_iter().flat_map(|(key, value)| match value {
        Value::Table(inner) => flatten(inner)
            .into_iter()
            .map(|(rest, value)| (format!("{key}.{rest}"), value))
            .collect(),
        value => vec![(key, value)],
    });
    entries.collect()
}

/// The inverse of `flatten`, in the order of the base.
pub(super) fn nest(flat: &Table) -> Table {
    let mut nested = Table::new();
    for (key, value) in BASE.keys().filter_map(|key| flat.get_key_value(key)) {
        let (table, name) = match key.split_once('.') {
            Some((section, name)) => {
                let section = nested.entry(section).or_insert(Table::new().into());
                (section.as_table_mut().expect("sections are tables"), name)
            }
            None => (&mut nested, key.as_str()),
        };
        table.insert(name.into(), value.clone());
    }
    nested
}

/// The base value of `key`, or a message that names the nearest key.
fn base_value(key: &str) -> Result<&'static Value, String> {
    BASE.get(key).ok_or_else(|| {
        let likeness = |known: &str| {
            let name = known.rsplit('.').next().unwrap_or(known);
            let like = strsim::normalized_damerau_levenshtein;
            like(key, known).max(like(key, name))
        };
        let nearest = BASE.keys().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        format!("there is no setting {key:?}; the nearest is {}", nearest.expect("there are keys"))
    })
}

/// A value as typed on a command line, where strings need no quotes and lists no brackets.
pub(super) fn parse(key: &str, text: &str) -> Result<Value, String> {
    let string =
        |text: &str| text.parse().ok().filter(Value::is_str).unwrap_or_else(|| text.into());
    let any = |text: &str| {
        let number = text.parse::<i64>().map(Value::from).or(text.parse::<f64>().map(Value::from));
        number.or(text.to_lowercase().parse()).unwrap_or_else(|_| string(text))
    };
    Ok(match base_value(key)? {
        Value::String(_) => string(text),
        Value::Array(_) => text.parse().ok().filter(Value::is_array).unwrap_or_else(|| {
            let items = text.trim_matches(['[', ']']).split(',').map(str::trim);
            let item = |item| if PATH_LISTS.contains(&key) { string(item) } else { any(item) };
            Value::Array(items.filter(|item| !item.is_empty()).map(item).collect())
        }),
        _ => any(text),
    })
}

/// `value` in the type of `key`, if it is in range.
pub(super) fn check(key: &str, value: Value) -> Result<Value, String> {
    let refuse = |wanted: &str| Err(format!("{key} must be {wanted}, not {value}"));
    let range = range(key);
    let within = format!("from {} to {}", range.start(), range.end());
    let whole = |value: &Value| value.as_integer().is_some_and(|n| range.contains(&(n as f64)));
    match (base_value(key)?, &value) {
        (Value::Boolean(_), Value::Boolean(_)) => Ok(value),
        (Value::Boolean(_), _) => refuse("true or false"),
        (Value::String(_), Value::String(_)) if PATHS.contains(&key) => Ok(value),
        (Value::String(_), Value::String(name)) => {
            choice(key, &name.to_lowercase()).map(Value::from)
        }
        (Value::String(_), _) => refuse("a string"),
        (Value::Integer(_), _) if !whole(&value) => refuse(&format!("a whole number {within}")),
        (Value::Integer(_), Value::Integer(n)) if WIDTHS.contains(&key) && n % 2 == 0 => {
            refuse("odd")
        }
        (Value::Integer(_), _) => Ok(value),
        (Value::Float(_), _) if whole(&value) => {
            Ok(Value::Float(value.as_integer().unwrap_or(0) as f64))
        }
        // Scores are divided by it, and must stay finite.
        (_, Value::Float(x)) if key == "distillation.temperature" && 0.0 < *x && *x < 0.01 => {
            refuse("0, or a number from 0.01 to 100")
        }
        (Value::Float(_), Value::Float(x)) if range.contains(x) => Ok(value),
        (Value::Float(_), _) => refuse(&format!("a number {within}")),
        (_, Value::Array(items)) if items.len() > 64 => refuse("a list of at most 64"),
        (_, Value::Array(items))
            if PATH_LISTS.contains(&key) && items.iter().all(Value::is_str) =>
        {
            Ok(value)
        }
        _ if PATH_LISTS.contains(&key) => refuse("a list of files"),
        (_, Value::Array(items)) if items.iter().all(whole) => Ok(value),
        _ => refuse(&format!("a list of whole numbers {within}")),
    }
}

/// The task and the tokenizer have other names too. `Settings` checks the remaining choices.
fn choice(key: &str, name: &str) -> Result<String, String> {
    match key {
        _ if name == "auto" => Ok(name.to_owned()),
        "task" => name.parse::<Task>().map(|task| task.to_string()),
        "text.tokenizer" => name.parse::<Tokenizer>().map(|tokenizer| tokenizer.to_string()),
        _ => Ok(name.to_owned()),
    }
    .map_err(|error| error.to_string())
}

/// The values that a number may have.
fn range(key: &str) -> RangeInclusive<f64> {
    let group = RANGES.iter().find(|(_, keys)| keys.contains(&key));
    group.map_or(0.0..=1e9, |(range, _)| range.clone())
}
