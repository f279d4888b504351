//! The teacher's one pass over the text.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::lessons::Lessons;
use super::raw_text::RawText;
use super::store::Store;
use super::swaps::SwapPool;
use crate::control::Control;
use crate::corpus::{Corpus, Sentence};
use crate::crf::{Emissions, Workspace};
use crate::tags::{Span, Task};
use crate::threads::Threads;
use crate::train::setup::Setup;
use crate::wording::counted;
use crate::{Config, Error, Model, Result, Tagger};

/// About how many tokens the teacher labels at a time, and so the most that a stopped run loses.
const BLOCK_TOKENS: usize = 8192;

/// Refuses a teacher that cannot teach what `corpus` shows.
pub(in crate::train) fn check_teacher(teacher: &Model, corpus: &Corpus) -> Result<()> {
    let refuse = |message: String| Err(Error::data(corpus.name(), None, message));
    if corpus.task_as_read() != teacher.task() {
        let (found, expected) = (corpus.task_as_read(), teacher.task());
        return refuse(format!("its task is {found}, but the teacher's is {expected}"));
    }
    let known = teacher.tag_set().labels_of(corpus);
    let mut unknown = Vec::new();
    for (name, label) in corpus.types().iter().zip(known) {
        if label.is_none() {
            unknown.push(name.escape_debug().to_string());
        }
    }
    if !unknown.is_empty() {
        return refuse(format!(
            "it has {}, but the teacher knows only {}; train the teacher on this file first",
            unknown.join(", "),
            teacher.types().join(", ").escape_debug()
        ));
    }
    if teacher.columns() > 0 {
        return refuse("the teacher needs extra columns, so it cannot label raw text".into());
    }
    Ok(())
}

/// `given`, with the settings that a student takes from its teacher.
pub(in crate::train) fn student_config(given: &Config, teacher: &Model) -> Result<Config> {
    let tokenizer = teacher.text_rules().tokenizer();
    if let Some(other) = given.tokenizer().filter(|&other| other != tokenizer) {
        return Err(Error::config(format!(
            "the tokenizer is set to {other}, but a student takes its teacher's, which is {tokenizer}"
        )));
    }
    let mut config = given.clone();
    if let Some(scheme) = teacher.config().get("head.scheme") {
        config.set("head.scheme", scheme)?;
    }
    Ok(config)
}

/// Runs the teacher over the gaps in `train`, the unlabelled text, and copies of both with their
/// entities swapped. `config` gets the number of copies, if that was left open.
pub(in crate::train) fn label(
    teacher: &Model,
    setup: &Setup,
    config: &mut Config,
    train: &Corpus,
    threads: &Threads,
    control: &mut Control,
) -> Result<Lessons> {
    let encoding = setup.unlabelled_encoding.as_deref();
    let text = RawText::open(&setup.unlabelled, encoding, teacher.text_rules())?;
    for warning in text.warnings() {
        control.warn(warning.as_str())?;
    }
    let mut raw_tokens = 0;
    let mut characters = train.characters();
    text.for_each_document(|sentences| {
        raw_tokens += token_count(&sentences);
        characters.extend(sentences.iter().flat_map(|sentence| sentence.text().chars()));
        Ok(())
    })?;
    if let Some(path) = setup.unlabelled.first().filter(|_| raw_tokens == 0) {
        Err(Error::data(path.to_string_lossy(), None, "there is no text in it"))?;
    }
    *config = config.with_swaps_for(train.task_as_read(), train.token_count(), raw_tokens);

    let mut labeller = Labeller {
        tagger: Tagger::on(teacher.clone(), setup.device)?,
        teacher_checksum: teacher.encode().checksum(),
        store: Store::open(setup.lessons_file().as_deref(), teacher.labels().len())?,
        threads,
        control,
        block: Vec::new(),
        block_tokens: 0,
        phase: Phase::default(),
        reused_tokens: 0,
    };
    if train.is_partial() {
        labeller.begin("filling in partial labels", train.token_count());
        for document in train.sentences().chunk_by(|a, b| a.document() == b.document()) {
            labeller.add(document.to_vec())?;
        }
        labeller.flush()?;
    }
    let stored_labelled = labeller.store.len();

    labeller.begin("running the teacher", raw_tokens);
    text.for_each_document(|sentences| labeller.add(sentences))?;
    labeller.flush()?;

    let settings = config.settings();
    let mut swapped_tokens = 0;
    if train.task_as_read() == Task::Spans && settings.distillation.swaps > 0 {
        let sources = Sources::new(teacher, train, &labeller.store, stored_labelled)?;
        labeller.add_swapped(&sources, settings.distillation.swaps, settings.training.seed)?;
        swapped_tokens = labeller.phase.done;
    }
    if labeller.reused_tokens > 0 {
        let reused = counted(labeller.reused_tokens, "token");
        labeller
            .control
            .note(format!("reused the teacher's labels of {reused} from a stopped run"))?;
    }
    let labelled = train.sentences().len();
    let store = labeller.store;
    let teacher = teacher.clone();
    Ok(Lessons { teacher, store, labelled, stored_labelled, swapped_tokens, characters })
}

fn token_count(sentences: &[Sentence]) -> usize {
    sentences.iter().map(Sentence::len).sum()
}

/// Gathers documents into blocks, and has the teacher label each that the store lacks.
struct Labeller<'a, 'o> {
    tagger: Tagger,
    teacher_checksum: String,
    store: Store,
    threads: &'a Threads,
    control: &'a mut Control<'o>,
    block: Vec<Sentence>,
    block_tokens: usize,
    phase: Phase,
    reused_tokens: usize,
}

/// What the progress bar shows. Counts are of tokens.
#[derive(Default)]
struct Phase {
    description: &'static str,
    done: usize,
    total: usize,
}

impl Labeller<'_, '_> {
    fn begin(&mut self, description: &'static str, total: usize) {
        self.phase = Phase { description, done: 0, total };
    }

    fn add(&mut self, document: Vec<Sentence>) -> Result<()> {
        let number = self.block.len();
        for sentence in document {
            self.block_tokens += sentence.len();
            self.block.push(sentence.in_document(number));
            // A whole book may be one line.
            if self.block_tokens >= 4 * BLOCK_TOKENS {
                self.flush()?;
            }
        }
        if self.block_tokens >= BLOCK_TOKENS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let block = std::mem::take(&mut self.block);
        let tokens = std::mem::take(&mut self.block_tokens);
        if block.is_empty() {
            return Ok(());
        }
        self.phase.done += tokens;
        let key = self.key(&block);
        if self.store.reuse(key, &block) {
            self.reused_tokens += tokens;
            return Ok(());
        }
        let emissions = self.threads.run(|| self.tagger.sentence_emissions(&block))?;
        self.store.append(key, &block, &emissions)?;
        self.control.work(self.phase.description, self.phase.done as u64, self.phase.total as u64)
    }

    fn key(&self, block: &[Sentence]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.teacher_checksum.as_bytes());
        for sentence in block {
            hasher.update(&(sentence.document() as u64).to_le_bytes());
            for token in sentence.tokens() {
                hasher.update(token.as_bytes());
                hasher.update(&[0xff]);
            }
        }
        hasher.finalize()
    }

    fn add_swapped(&mut self, sources: &Sources, copies: usize, seed: u64) -> Result<()> {
        self.begin("running the teacher on swapped entities", copies * sources.tokens);
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        for _ in 0..copies {
            for (source, spans) in &sources.sentences {
                let sentence = match *source {
                    Source::Labelled(sentence) => sentence.clone(),
                    Source::Stored(number) => self.store.read(number)?.sentence,
                };
                self.add(vec![sources.pool.copy(&sentence, spans, &mut rng)])?;
            }
        }
        self.flush()
    }
}

/// The sentences that have entities: by their gold labels, or else by the teacher's best path.
struct Sources<'a> {
    sentences: Vec<(Source<'a>, Vec<Span>)>,
    tokens: usize,
    pool: SwapPool,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Labelled(&'a Sentence),
    Stored(usize),
}

impl<'a> Sources<'a> {
    fn new(
        teacher: &Model,
        train: &'a Corpus,
        store: &Store,
        stored_labelled: usize,
    ) -> Result<Self> {
        let tag_set = teacher.tag_set();
        let pool = SwapPool::new(tag_set.types().len());
        let mut sources = Self { sentences: Vec::new(), tokens: 0, pool };
        if stored_labelled == 0 {
            let labels = tag_set.labels_of(train);
            let relabel = |span: Span| Some(Span { label: labels[span.label]?, ..span });
            for sentence in train.sentences() {
                let spans = train.spans(sentence).into_iter().filter_map(relabel).collect();
                sources.add(Source::Labelled(sentence), sentence, spans);
            }
        }
        let crf = teacher.chain(1.0);
        let mut workspace = Workspace::default();
        for number in 0..store.len() {
            let lesson = store.read(number)?;
            if let Some(path) = crf.viterbi(Emissions::new(lesson.emissions.view()), &mut workspace)
            {
                sources.add(Source::Stored(number), &lesson.sentence, tag_set.spans(&path.tags));
            }
        }
        Ok(sources)
    }

    fn add(&mut self, source: Source<'a>, sentence: &Sentence, spans: Vec<Span>) {
        if !spans.is_empty() {
            self.pool.add(sentence, &spans);
            self.tokens += sentence.len();
            self.sentences.push((source, spans));
        }
    }
}
