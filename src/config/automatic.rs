//! The defaults that depend on the data. They were chosen on dev sets.

use toml::{Table, toml};

use super::keys::flatten;
use super::{Config, Settings};
use crate::corpus::Corpus;
use crate::tags::Task;
use crate::text::Tokenizer;

/// The keys that are picked afresh when a model is trained further, to suit the new data.
pub(super) const PICKED_AFRESH: [&str; 9] = [
    "recasing.lower",
    "recasing.sentence",
    "recasing.upper",
    "recasing.title",
    "training.epochs",
    "training.patience",
    "training.batch_size",
    "training.keep",
    "training.refit",
];

/// Up to this size, sparse context features and fully random batches are worth their time.
const SMALL_TOKENS: usize = 400_000;
/// With fewer sentences, a held-out tenth is both missed in training and too small to pick an epoch.
pub(crate) const FEW_SENTENCES: usize = 5000;
/// The sparse table has a weight for each feature and tag, so it suits only so many tags.
const SPARSE_TAGS: usize = 64;
/// With so much raw text, a student needs no copies with swapped entities.
const AMPLE_RAW_TOKENS: usize = 1_000_000;
/// Those copies fill a student's text up to about this many tokens.
const STUDENT_TOKENS: usize = 200_000;
/// An ensemble over a transformer has up to so many members, as long as they train on no more tokens than this together.
const MEMBERS: usize = 4;
const ENSEMBLE_TOKENS: usize = 600_000;
/// A transformer takes about twenty minutes for so many tokens on two cores.
const SLOW_TEACHER_TOKENS: usize = 3_000_000;
/// The shares of lower, sentence, upper and title case.
const RECASING: [f64; 4] = [0.13, 0.03, 0.04, 0.04];
/// With fewer sentences those shares cost up to three points on text as written, so they are halved.
const RECASING_SENTENCES: usize = 1000;
/// A transformer reads each sentence in just one other case, so lower case needs more of them.
const RECASING_OVER_TRANSFORMER: [f64; 4] = [0.32, 0.03, 0.07, 0.03];

/// What the automatic settings know of the data.
#[derive(Clone, Copy)]
pub(crate) struct DataProfile {
    pub task: Task,
    /// Labels of words are learnt as spans of characters, and then the two differ.
    pub given_task: Task,
    pub tokenizer: Tokenizer,
    pub types: usize,
    pub labelled_sentences: usize,
    /// All that is trained on, a teacher's text included.
    pub sentences: usize,
    pub tokens: usize,
    /// Whether some document has more than one sentence.
    pub has_documents: bool,
    /// Whether it has both capitals and small letters, in most of its text.
    pub has_case: bool,
    pub has_dev: bool,
    pub has_teacher: bool,
    /// Whether the matches of a dictionary are among its labels.
    pub has_matches: bool,
    /// Whether a model is trained further, and is to keep types that the data never marks.
    pub rehearses: bool,
}

impl DataProfile {
    pub fn new(corpus: &Corpus, tokenizer: Tokenizer, has_dev: bool) -> Self {
        Self {
            task: corpus.task(),
            given_task: corpus.given_task(),
            tokenizer,
            types: corpus.types().len(),
            labelled_sentences: corpus.sentences().len(),
            sentences: corpus.sentences().len(),
            tokens: corpus.token_count(),
            has_documents: corpus
                .sentences()
                .windows(2)
                .any(|s| s[0].document() == s[1].document()),
            has_case: corpus.has_case(),
            has_dev,
            has_teacher: false,
            has_matches: corpus.has_penalties(),
            rehearses: false,
        }
    }

    /// The same, with so much more to train on.
    pub fn with_text(self, sentences: usize, tokens: usize) -> Self {
        Self { sentences: self.sentences + sentences, tokens: self.tokens + tokens, ..self }
    }

    /// The same, with so much that a teacher has labelled.
    pub fn with_teacher(self, sentences: usize, tokens: usize) -> Self {
        Self { has_teacher: true, ..self.with_text(sentences, tokens) }
    }

    fn suits_sparse_features(&self) -> bool {
        let tags_per_type = if self.task == Task::Labels { 1 } else { 4 };
        self.types * tags_per_type <= SPARSE_TAGS
    }
}

/// The values that suit the data, by dotted key. `config` has what the user gave.
pub(super) fn for_data(data: &DataProfile, config: &Config) -> Table {
    let settings = config.settings();
    let mut picks = flatten(match data.tokenizer {
        Tokenizer::Char if data.tokens <= SMALL_TOKENS => few_characters(data),
        Tokenizer::Char => many_characters(data),
        Tokenizer::Word => words(data),
    });
    if settings.has_transformer() {
        picks.extend(over_transformer(data));
    }
    if data.has_matches {
        picks.extend(flatten(without_memory_for_names(&settings)));
    }
    if data.has_teacher {
        picks.extend(flatten(student(data)));
    }
    picks.insert("text.robust".into(), true.into());
    picks.extend(flatten(recasing(data, &settings)));
    picks.extend(flatten(schedule(data, config, &settings)));
    picks
}

/// The values that let a model learn a new type and keep its others.
pub(super) fn for_rehearsal(data: &DataProfile, settings: &Settings) -> Table {
    // The old model mislabels such copies, and they cost both old and new types.
    let mut picks = flatten(toml! { distillation = { swaps = 0 } });
    if settings.automatic && data.sentences < FEW_SENTENCES {
        // In so few sentences every feature is rare, and dropping them all unteaches their use.
        picks.extend(flatten(toml! {
            tokens = { word_dropout = 0.03, rare_word_dropout = 0.0, word_dropout_count = 0.0 }
            bigrams = { word_dropout = 0.03, word_dropout_count = 0.0 }
            sparse = { word_dropout = 0.03, word_dropout_count = 0.0 }
        }));
        picks.extend(flatten(match data.tokenizer {
            _ if settings.has_transformer() => toml! { training = { learning_rate = 0.0012 } },
            Tokenizer::Word => toml! { training = { learning_rate = 0.0007 } },
            Tokenizer::Char => toml! {
                encoder = { input_dropout = 0.1, dropout = 0.1 }
                training = { learning_rate = 0.0012 }
            },
        }));
    }
    picks
}

/// What a teacher is about to label.
pub(crate) struct TextToLabel {
    pub task: Task,
    pub labelled_tokens: usize,
    pub raw_tokens: usize,
    /// Whether the teacher has a transformer.
    pub is_slow: bool,
}

/// How much raw text a teacher labels, and how many copies with entities swapped.
pub(super) fn labelling(text: &TextToLabel) -> Table {
    let copies = match text.task {
        Task::Spans if text.raw_tokens < AMPLE_RAW_TOKENS => {
            (STUDENT_TOKENS / (text.labelled_tokens + text.raw_tokens).max(1)).clamp(1, 10)
        }
        _ => 0,
    };
    let tokens = if text.is_slow { SLOW_TEACHER_TOKENS } else { 0 };
    flatten(toml! { distillation = { swaps = (copies as i64), tokens = (tokens as i64) } })
}

fn few_characters(data: &DataProfile) -> Table {
    let sparse = data.suits_sparse_features();
    toml! {
        tokens = { size = 96, word_dropout = 0.1, word_dropout_count = 1.0 }
        vectors = { scale = 0.8 }
        bigrams = { size = 32, word_dropout = 0.4, word_dropout_count = 4.0 }
        sparse = { context = sparse, spelling = sparse, word_dropout = 0.5, word_dropout_count = 2.0 }
        encoder = { hidden = 128, input_dropout = 0.4, dropout = 0.4 }
        training = { learning_rate = 0.008, table_rate = 0.5, sparse_rate = 0.3, sort_batches = 1 }
    }
}

fn many_characters(data: &DataProfile) -> Table {
    // Segmentation is mostly a matter of knowing the words, and names are mostly new.
    let segments = data.suits_sparse_features() && data.task == Task::Segmentation;
    let token_count = if segments { 1.0 } else { 2.0 };
    let bigram_count = if segments { 4.0 } else { 15.0 };
    toml! {
        vectors = { scale = 0.5 }
        bigrams = { size = 32, word_dropout = 0.1, word_dropout_count = bigram_count }
        encoder = { hidden = 128, input_dropout = 0.35, dropout = 0.3 }
        training = { learning_rate = 0.006, table_rate = 0.7, sparse_rate = 0.2, sort_batches = 8 }
        [tokens]
        size = 96
        zero_digits = true
        word_dropout = 0.03
        word_dropout_count = token_count
        [sparse]
        context = segments
        spelling = segments
        min_count = 2
        word_dropout = 0.3
        word_dropout_count = 4.0
    }
}

fn words(data: &DataProfile) -> Table {
    let sparse = data.suits_sparse_features();
    let context = sparse && data.tokens <= SMALL_TOKENS;
    toml! {
        tokens = { size = 100, lowercase = true, zero_digits = true, rare_word_dropout = 0.3 }
        characters = { kind = "cnn", size = 32, hidden = 64, width = 5, dropout = 0.25 }
        vectors = { scale = 0.8 }
        capitals = { size = 8 }
        sparse = { context = context, spelling = sparse, min_count = 2, word_dropout = 0.4 }
        encoder = { hidden = 160, input_dropout = 0.5, dropout = 0.5 }
        training = { learning_rate = 0.004, table_rate = 0.5, sparse_rate = 0.2, sort_batches = 1 }
    }
}

/// A transformer's vectors leave the network little to learn, so a narrow one does for few labels.
fn over_transformer(data: &DataProfile) -> Table {
    // A context that training never had gained a point in English, and lost one in Chinese.
    let context = data.has_documents || data.tokenizer == Tokenizer::Word;
    let is_few = data.sentences < FEW_SENTENCES;
    let hidden = if is_few || data.has_matches { 64 } else { 128 };
    let members = (ENSEMBLE_TOKENS / data.tokens.max(1)).clamp(1, MEMBERS) as i64;
    let rate = if is_few { 0.005 } else { 0.003 };
    let mut picks = flatten(toml! {
        transformer = { context = context }
        encoder = { hidden = hidden, ensemble = members, input_dropout = 0.5, dropout = 0.3 }
        training = { learning_rate = rate }
    });
    // A word's first piece hides the rest of its spelling. A character is a whole piece.
    // In segmentation, bigrams and sparse features remember how this corpus cuts each word.
    let keeps_other_inputs = data.tokenizer == Tokenizer::Word || data.task == Task::Segmentation;
    picks.extend(flatten(if keeps_other_inputs {
        toml! { tokens = { size = 32 } }
    } else {
        toml! {
            tokens = { size = 0 }
            bigrams = { size = 0 }
            sparse = { context = false, spelling = false }
        }
    }));
    picks
}

/// A model that can learn a dictionary's names by heart will find no others.
fn without_memory_for_names(settings: &Settings) -> Table {
    let mut picks = toml! {
        bigrams = { size = 0 }
        sparse = { context = false, spelling = false }
    };
    if settings.has_transformer() {
        picks.extend(toml! { tokens = { size = 0 } });
    }
    picks
}

/// Higher counts keep the tables within bounds, however much text there is. If copies counted, no word
/// would be rare, and so none would be dropped out as if it were unknown.
fn student(data: &DataProfile) -> Table {
    let millions = (data.tokens / 1_000_000) as i64;
    let token_count = (millions / 4).max(1);
    let feature_count = (millions / 2).max(2);
    toml! {
        tokens = { min_count = token_count }
        bigrams = { min_count = feature_count }
        sparse = { min_count = feature_count }
        distillation = { count_swaps = false }
    }
}

/// A model that sees only edited text takes a capital for the sign of a name, and finds none without.
fn recasing(data: &DataProfile, settings: &Settings) -> Table {
    let [lower, sentence, upper, title] = if !data.has_case {
        [0.0; 4]
    } else if settings.has_transformer() {
        RECASING_OVER_TRANSFORMER
    } else if data.sentences < RECASING_SENTENCES && !data.has_teacher {
        RECASING.map(|share| share / 2.0)
    } else {
        RECASING
    };
    toml! { recasing = { lower = lower, sentence = sentence, upper = upper, title = title } }
}

/// The values that depend on the amount of data.
fn schedule(data: &DataProfile, config: &Config, settings: &Settings) -> Table {
    let is_given = |key: &str| config.given.contains_key(key);

    let mut batch_size = if data.sentences < FEW_SENTENCES { 16 } else { 32 };
    if is_given("training.batch_size") {
        batch_size = settings.training.batch_size;
    }
    // It is the count of updates that matters, but a small corpus is soon learnt by heart:
    // epochs = c / ∛(updates an epoch).
    let updates = data.sentences.div_ceil(batch_size).max(1) as f64;
    let c = match data.tokenizer {
        _ if settings.has_transformer() => 66.0,
        // A student goes on gaining, most of all on other text; on gold labels more epochs gained nothing.
        Tokenizer::Char if data.has_teacher => 150.0,
        Tokenizer::Char => 85.0,
        Tokenizer::Word => 180.0,
    };
    let mut epochs = (c / updates.cbrt()).round().max(5.0) as usize;
    if is_given("training.epochs") {
        epochs = settings.training.epochs;
    }

    // A user who sets the held-out share or the patience wants the held-out sentences to decide.
    let wants_held_out = is_given("training.hold_out") || settings.training.patience > 0;
    let has_few = !data.has_dev && data.labelled_sentences < FEW_SENTENCES && !wants_held_out;
    let keep = if has_few { "last" } else { "best" };
    let patience = if has_few { 0 } else { (epochs * 2 / 3).max(5) as i64 };
    // A student learns little from a tenth more labels, and a run of one epoch is only a try.
    let refit = has_few && !data.has_teacher && epochs > 1;
    toml! {
        [training]
        epochs = (epochs as i64)
        batch_size = (batch_size as i64)
        patience = patience
        keep = keep
        refit = refit
    }
}
