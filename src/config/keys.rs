//! Which keys there are, and which values each may have.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use toml::{Table, Value};

use crate::data::{Task, Tokenizer};

/// Every dotted key with its base value, whose type is the key's.
pub(super) static BASE: LazyLock<Table> = LazyLock::new(|| {
    flatten(include_str!("../../presets/base.toml").parse().expect("it is valid"))
});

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
            let item = |item| if key.ends_with("paths") { string(item) } else { any(item) };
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
        (Value::String(_), Value::String(_)) if key.ends_with("path") => Ok(value),
        (Value::String(_), Value::String(name)) => {
            choice(key, &name.to_lowercase()).map(Value::from)
        }
        (Value::String(_), _) => refuse("a string"),
        (Value::Integer(_), _) if !whole(&value) => refuse(&format!("a whole number {within}")),
        (Value::Integer(_), Value::Integer(n)) if key.ends_with("width") && n % 2 == 0 => {
            refuse("odd")
        }
        (Value::Integer(_), _) => Ok(value),
        (Value::Float(_), _) if whole(&value) => {
            Ok(Value::Float(value.as_integer().unwrap_or(0) as f64))
        }
        (Value::Float(_), Value::Float(x)) if range.contains(x) => Ok(value),
        (Value::Float(_), _) => refuse(&format!("a number {within}")),
        (_, Value::Array(items)) if items.len() > 64 => refuse("a list of at most 64"),
        (_, Value::Array(items)) if key.ends_with("paths") && items.iter().all(Value::is_str) => {
            Ok(value)
        }
        _ if key.ends_with("paths") => refuse("a list of files"),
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

fn range(key: &str) -> RangeInclusive<f64> {
    match (key, key.rsplit('.').next().unwrap_or(key)) {
        ("encoder.hidden" | "characters.hidden" | "characters.size" | "gazetteers.size", _) => {
            1.0..=4096.0
        }
        (_, "size" | "sizes" | "hidden") => 0.0..=4096.0,
        (_, "layers") => 1.0..=32.0,
        (_, "width") => 1.0..=31.0,
        (_, "epochs" | "batch_size" | "batch_tokens" | "min_count") => 1.0..=100_000.0,
        (_, "seed") => 0.0..=i64::MAX as f64,
        (_, "dropout" | "input_dropout" | "hold_out" | "momentum") => 0.0..=0.99,
        (_, "unknown_rate" | "rare_unknown_rate") => 0.0..=1.0,
        _ => 0.0..=1e9,
    }
}
