//! Users' files, as their tools write them. Every input is invented.

mod choices;
mod columns;
mod commands;
mod nested;
mod properties;
mod records;
mod several_files;
mod tools;

use bilstm_crf::{Corpus, Format, ReadOptions, Result, WriteOptions};

/// Options that are set by a function.
fn options(set: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    set(&mut options);
    options
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(String::from).collect()
}

fn renaming(list: &str) -> ReadOptions {
    let pair =
        |pair: &str| pair.split_once('=').map(|(old, new)| (old.into(), new.into())).unwrap();
    options(|options| options.rename = list.split(',').map(pair).collect())
}

fn skipping_bad() -> ReadOptions {
    options(|options| options.skip_bad = true)
}

fn try_read(name: &str, file: &str, options: &ReadOptions) -> Result<Corpus> {
    Corpus::from_reader(file.as_bytes(), name, options)
}

#[track_caller]
fn read_with(name: &str, file: &str, options: &ReadOptions) -> Corpus {
    try_read(name, file, options).unwrap_or_else(|error| panic!("{error}\n{file}"))
}

#[track_caller]
fn read(name: &str, file: &str) -> Corpus {
    read_with(name, file, &ReadOptions::default())
}

#[track_caller]
fn refusal(name: &str, file: &str) -> String {
    match try_read(name, file, &ReadOptions::default()) {
        Ok(corpus) => panic!("read as {}\n{file}", outline(&corpus)),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn assert_has(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
}

/// The texts of the sentences, with ` | ` between them and each span as `[text TYPE]`.
fn outline(corpus: &Corpus) -> String {
    let mut outlines = Vec::new();
    for sentence in corpus.sentences() {
        let tags: Vec<&str> = corpus.tags(sentence).collect();
        let mut outline = String::new();
        let mut done = 0;
        for (i, tag) in tags.iter().enumerate() {
            let range = sentence.range(i);
            let kind = tag.strip_prefix("B-").or(tag.strip_prefix("I-")).unwrap_or(tag);
            let inside = format!("I-{kind}");
            outline += &sentence.text()[done..range.start];
            if *tag != "O" && *tag != inside {
                outline += "[";
            }
            outline += sentence.token(i);
            if *tag != "O" && tags.get(i + 1) != Some(&inside.as_str()) {
                outline += &format!(" {kind}]");
            }
            done = range.end;
        }
        outlines.push(outline);
    }
    outlines.join(" | ")
}

fn written(corpus: &Corpus, format: Format) -> String {
    let mut bytes = Vec::new();
    corpus.write_with(&mut bytes, format, &WriteOptions::default()).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The options that the refusal of a file advises.
#[track_caller]
fn hints(name: &str, file: &str, options: &ReadOptions) -> Vec<String> {
    let error = try_read(name, file, options).map(|corpus| outline(&corpus)).unwrap_err();
    error.message().advice().map(ToString::to_string).collect()
}

fn tag_column(name: &str) -> ReadOptions {
    options(|options| options.tag_column = Some(name.into()))
}

/// The one refusal for a layout that is not read: what was `found`, what to convert to, and no hint.
#[track_caller]
fn assert_not_read(name: &str, file: &str, found: &str) {
    let message = refusal(name, file);
    assert_has(&message, &[found, "this layout is not read", r#"{"text": "Ada left Oslo""#]);
    assert!(!message.contains("--"), "{message}");
}

fn documents(corpus: &Corpus) -> Vec<usize> {
    corpus.sentences().iter().map(|sentence| sentence.document()).collect()
}
