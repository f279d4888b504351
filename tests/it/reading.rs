//! Users' files, as their tools write them. Every input is invented.

mod columns;
mod commands;
mod records;
mod several_files;

use bilstm_crf::{Corpus, ReadOptions, Result};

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

fn documents(corpus: &Corpus) -> Vec<usize> {
    corpus.sentences().iter().map(|sentence| sentence.document()).collect()
}
