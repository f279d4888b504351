//! A tour of the library: learn to find people, places, organisations and times in Chinese news.
//!
//! ```text
//! cargo run --example peoples_daily
//! cargo run --example peoples_daily -- --nested
//! cargo run --example peoples_daily -- --transformer google-bert/bert-base-chinese
//! ```

mod download;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use bilstm_crf::{Config, Corpus, Event, Format, ReadOptions, Tagger, Task, Trainer, Work};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use download::{Downloader, Edition, Source};

/// The length of a progress bar.
const PARTS: u64 = 1000;

/// Train a tagger of named entities on People's Daily, test it, save it and use it.
#[derive(Parser)]
struct Options {
    /// Your own copy of 199801.txt or 199801.zip, in place of a download
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "url"])]
    corpus: Option<PathBuf>,

    /// The encoding of that copy, if it is not a known edition
    #[arg(long, value_name = "NAME", default_value = "utf-8")]
    encoding: String,

    /// Where to download from, in order
    #[arg(long, value_delimiter = ',', default_value = "url,pip")]
    source: Vec<Source>,

    /// The address of 199801.zip
    #[arg(long, default_value = download::URL)]
    url: String,

    /// Where the download and the model are kept
    #[arg(long, default_value = "target/peoples-daily")]
    folder: PathBuf,

    /// Learn the names within a longer name too, such as the place in 中国银行
    #[arg(long)]
    nested: bool,

    /// Add a pretrained encoder such as google-bert/bert-base-chinese: more accurate, and slower
    #[arg(long, value_name = "NAME_OR_FOLDER")]
    transformer: Option<String>,

    /// Change a setting, as in training.epochs=2
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();

    // 1. Settings. The defaults fit the inputs and the number of epochs to the data.
    let mut config = Config::default();
    if let Some(transformer) = &options.transformer {
        config.set("transformer.path", transformer)?;
    }
    for setting in &options.set {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        config.set(key, value)?;
    }

    // 2. Data. The model learns from `train`, `dev` picks its best epoch, and `test` judges it.
    let [train, dev, test] = split_by_date(&read_corpus(&options)?)?;
    for (name, part) in [("train", &train), ("dev", &dev), ("test", &test)] {
        let (sentences, characters) = (part.sentences().len(), part.token_count());
        println!("{name:5} {sentences:6} sentences {characters:8} characters");
    }
    std::fs::create_dir_all(&options.folder)?;

    // 3. Training. The library never prints: it tells a callback what happens, and the callback
    //    may stop it with `ControlFlow::Break`.
    println!();
    let start = Instant::now();
    let bar = progress_bar()?;
    let training = Trainer::new(config).fit(&train, Some(&dev), |event| {
        show(event, &bar);
        ControlFlow::Continue(())
    })?;
    bar.finish_and_clear();
    let model = training.model.expect("training that is not interrupted gives a model");
    println!("Trained in {:.0?}.", start.elapsed());

    // 4. A model is one file, with its weights, vocabularies and settings.
    let name = if options.nested { "peoples-daily-nested.model" } else { "peoples-daily.model" };
    let path = options.folder.join(name);
    model.save(&path)?;

    // 5. A tagger is a model made ready for use. An entity counts only if its first character,
    //    its last character and its type are all right.
    let tagger = Tagger::new(model)?;
    let bar = progress_bar()?.with_message("testing");
    let evaluation = tagger.evaluate_with_progress(&test, |fraction| {
        advance(&bar, fraction);
        ControlFlow::Continue(())
    })?;
    bar.finish_and_clear();
    let evaluation = evaluation.expect("testing that is not interrupted gives scores");
    println!("\nOn the test set:\n{}", evaluation.scores);
    println!("{}\n", evaluation.intervals.summary(&evaluation.scores));

    // 6. It takes raw text. Each entity comes with its place in the text and its probability.
    for text in [
        "王明昨天下午从苏州来到北京，参观了中国科学院。",
        "新华社记者李晓华1998年3月5日在上海报道。",
        "联合国秘书长安南将于明年访问法国和南非。",
    ] {
        println!("{text}");
        for entity in tagger.tag(text)?.entities {
            let place = format!("{:?}", entity.chars);
            println!("  {place:7} {:3} {:.2}  {}", entity.label, entity.score, entity.text);
        }
    }

    println!("\nThe model is saved. To tag your own text:");
    println!("  echo '张华今天去了南京。' | cargo run -q -- tag {path:?}");
    Ok(())
}

/// The corpus gives each word a part of speech, as in `王/nr 明/nr 昨天/t`. The reader turns these
/// into sentences of characters, with the names and times as entities.
fn read_corpus(options: &Options) -> Result<Corpus> {
    println!("People's Daily, January 1998, was annotated by the Institute of Computational");
    println!(
        "Linguistics of Peking University, with Fujitsu. It is theirs, and has no open licence.\n"
    );
    let text = match &options.corpus {
        Some(path) => download::open(path)?,
        None => Downloader::new(&options.folder, &options.url).get(&options.source)?,
    };
    let encoding = match text.edition {
        Edition::Full => "gb18030",
        Edition::WithoutBrackets => {
            ensure!(!options.nested, "this edition has no brackets to nest by; try `--source url`");
            println!("This edition lacks the brackets around names of several words, so it marks");
            println!("only one-word organisations. Do not compare its scores with the README's,");
            println!("which are for the full edition; `--source url` asks for that one.\n");
            "utf-8"
        }
        Edition::Unknown => {
            println!("This is not a known edition. Do not compare its scores with the README's.\n");
            &options.encoding
        }
    };
    let name = options.corpus.clone().unwrap_or("199801.txt".into());
    let format = if options.nested { Format::NestedWordPos } else { Format::WordPos };
    let how = ReadOptions::default().format(format).task(Task::Spans).encoding(encoding);
    Ok(Corpus::from_reader(&text.bytes[..], &name.to_string_lossy(), &how)?)
}

/// Days 1 to 24, days 25 and 26, and days 27 to 31: the model is tested on later news than it saw.
fn split_by_date(corpus: &Corpus) -> Result<[Corpus; 3]> {
    let paragraphs: Vec<_> = corpus.sentences().chunk_by(|a, b| a.line() == b.line()).collect();
    ensure!(paragraphs.len() >= 20, "{} has too few paragraphs to split", corpus.name());
    // The month has 19,484 paragraphs. A file of another length is split in the same proportions.
    let [first_dev, first_test, end] = [15_767, 17_540, 19_484].map(|paragraph| {
        let before = &paragraphs[..paragraph * paragraphs.len() / 19_484];
        before.iter().map(|sentences| sentences.len()).sum()
    });
    Ok([0..first_dev, first_dev..first_test, first_test..end].map(|part| corpus.select(part)))
}

fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {eta} left")?;
    Ok(ProgressBar::new(PARTS).with_style(style))
}

fn advance(bar: &ProgressBar, fraction: f64) {
    let position = (fraction * PARTS as f64) as u64;
    if position < bar.position() {
        // Another piece of work has begun, at its own speed.
        bar.reset();
    }
    bar.set_position(position);
}

fn show(event: &Event, bar: &ProgressBar) {
    match event {
        Event::Note(text) | Event::Warning(text) => bar.suspend(|| println!("{text}")),
        Event::Progress(now) => {
            let speed = now.tokens_per_second;
            bar.set_message(format!("loss {:.4}, {speed:.0} characters a second", now.loss));
            advance(bar, now.fraction);
        }
        // A transformer is downloaded, and then run once over all sentences, before the first epoch.
        Event::Work(Work { description, fraction, .. }) => {
            if bar.is_hidden() && bar.message() != *description {
                println!("{description}");
            }
            bar.set_message(description.clone());
            advance(bar, *fraction);
        }
        Event::Epoch(epoch) => bar.suspend(|| {
            let f1 = 100.0 * epoch.dev_score.unwrap_or_default();
            println!("epoch {:2}  loss {:.4}  dev F1 {f1:.2}", epoch.number, epoch.loss);
        }),
        _ => {}
    }
}
