//! The teacher's one pass over the text.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::labeller::Labeller;
use super::raw_text::RawText;
use super::selection::Selection;
use super::store::Store;
use super::swaps::SwapPool;
use super::targets::TeacherTargets;
use crate::config::{Config, TextToLabel};
use crate::control::Control;
use crate::corpus::{Corpus, KnownText, Sentence};
use crate::crf::Workspace;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::tagger::{Crfs, Tagger};
use crate::tags::{Span, Task, outermost};
use crate::threads::Threads;
use crate::train::plan::Plan;
use crate::train::raw_files::RawFiles;
use crate::train::rehearsal::Rehearsal;
use crate::train::setup::Setup;
use crate::wording::counted;

/// What the progress of its steps is called.
pub(in crate::train) const LABELLING: &str = "running the teacher";
pub(in crate::train) const LABELLING_SWAPPED: &str = "running the teacher on swapped entities";

/// The stage in which a teacher, or a model that is to rehearse what it knows, reads the text.
pub(in crate::train) struct Labelling<'a> {
    pub setup: &'a Setup,
    pub plan: &'a Plan,
    pub raw: &'a RawFiles,
    /// These are all in the teacher's own tokens.
    pub kept: &'a Corpus,
    pub held_out: &'a Corpus,
    pub dev: Option<&'a Corpus>,
    pub threads: &'a Threads,
}

impl Labelling<'_> {
    /// Labels the gaps in the labelled sentences, the raw text, and copies of both with their entities
    /// swapped. `config` gets the amounts that were left open. Of too much raw text it labels a sample,
    /// from which a `quick_student` learns, and then what that is least sure of.
    ///
    /// It also gives the sentences on which the new model's agreement with the teacher can be measured.
    pub fn run(
        &self,
        config: &mut Config,
        quick_student: impl FnOnce(&Config, &TeacherTargets, &mut Control) -> Result<Model>,
        control: &mut Control,
    ) -> Result<(TeacherTargets, Vec<Sentence>)> {
        let Self { setup, plan, kept, threads, .. } = *self;
        let teacher = setup.predecessor().expect("only a run with one has this stage");
        let (mut text, unseen) = self.raw_text(teacher, config, control)?;
        let mut characters = kept.characters();
        let raw_tokens = text.for_each_document(|sentences| {
            characters.extend(sentences.iter().flat_map(|sentence| sentence.text().chars()));
            Ok(())
        })?;
        let is_slow = teacher.spec.features.transformer.is_some();
        let (task, labelled_tokens) = (kept.given_task(), kept.token_count());
        *config = config.for_labelling(&TextToLabel { task, labelled_tokens, raw_tokens, is_slow });
        let rehearses = setup.init.is_some();
        let limit = config.settings().distillation.tokens;
        let selects = !rehearses && (1..raw_tokens).contains(&limit);
        let sample_tokens = if selects { limit.div_ceil(2) } else { raw_tokens };
        if selects {
            text.thin_out(raw_tokens, sample_tokens);
        }

        let tagger = Tagger::on(teacher.clone(), setup.device)?;
        let store = Store::open(setup.labels_file().as_deref(), teacher.labels().len())?;
        let mut labeller = Labeller::new(&tagger, &plan.labels_key, store, threads, control);
        if rehearses {
            fill_in(&mut labeller, &[kept, self.held_out])?;
        } else if teacher.tag_set().is_left_open_by(kept) {
            fill_in(&mut labeller, &[kept])?;
        }
        let stored_labelled = labeller.store.len();
        labeller.begin(if rehearses { "running the old model" } else { LABELLING }, sample_tokens);
        let mut counts = Counts { all: raw_tokens, ..Counts::default() };
        counts.raw = text.for_each_document(|sentences| labeller.add(sentences))?;
        labeller.flush()?;
        let first_swapped = labeller.store.len();
        counts.swapped = self.add_swapped(&mut labeller, teacher, stored_labelled, config)?;
        let swapped = first_swapped..labeller.store.len();

        let Labeller { store, mut reused_tokens, .. } = labeller;
        let emissions = |i| Ok(store.read(i)?.emissions);
        let rehearsal = rehearses.then(|| Rehearsal::new(teacher, &plan.unmarked, kept, emissions));
        let (teacher, rehearsal) = (teacher.clone(), rehearsal.transpose()?);
        let mut targets =
            TeacherTargets { teacher, store, stored_labelled, swapped, rehearsal, characters };
        if selects {
            let student = Tagger::on(quick_student(config, &targets, control)?, setup.device)?;
            let (rest, wanted) = (text.rest(), limit.saturating_sub(counts.raw));
            let selection = Selection::new(
                (&rest, raw_tokens - counts.raw),
                wanted,
                &student,
                threads,
                control,
            )?;
            let mut labeller =
                Labeller::new(&tagger, &plan.labels_key, targets.store, threads, control);
            counts.least_sure = selection.label(&rest, &mut labeller)?;
            reused_tokens += labeller.reused_tokens;
            targets.store = labeller.store;
        }

        if reused_tokens > 0 {
            let reused = counted(reused_tokens, "token");
            control.note(format!("reused the teacher's labels of {reused} from a stopped run"))?;
        }
        if !rehearses || raw_tokens > 0 {
            control.note(counts.summary(rehearses))?;
        }
        Ok((targets, unseen))
    }

    /// The raw text, rid of all that gives a score, and the sentences that give the agreement.
    fn raw_text<'t>(
        &'t self,
        teacher: &'t Model,
        config: &Config,
        control: &mut Control,
    ) -> Result<(RawText<'t>, Vec<Sentence>)> {
        let Self { setup, kept, held_out, dev, .. } = *self;
        let mut text = RawText::new(self.raw, teacher.text_rules());
        let mut unseen = Vec::new();
        if setup.teacher.is_some() && dev.is_none() {
            unseen = held_out.sentences().to_vec();
        }
        let Some(path) = setup.unlabelled.first() else { return Ok((text, unseen)) };
        let all_tokens = text.token_count()?;
        if all_tokens == 0 {
            return Err(Error::data(path.to_string_lossy(), None, "there is no text in it"));
        }
        if teacher.columns() > 0 {
            return Err(Error::config("the model needs extra columns, so it cannot read raw text"));
        }
        if !self.plan.screens_raw_text {
            return Ok((text, unseen));
        }

        let scored = dev.unwrap_or(held_out).sentences();
        text.left_out.add(scored);
        let tokens = if scored.is_empty() { all_tokens } else { text.token_count()? };
        if tokens < all_tokens {
            let count = counted(all_tokens - tokens, "token");
            control.note(format!(
                "left out {count} of the raw text, as their sentences give the score"
            ))?;
        }
        if setup.init.is_some() || dev.is_none() || setup.dev_is_held_out {
            let mut labelled = KnownText::default();
            labelled.add(kept.sentences());
            unseen = text.hold_out(config.settings().training.hold_out, tokens, &labelled)?;
        }
        if setup.init.is_some() {
            let settings = config.settings();
            text.thin_out(
                tokens,
                settings.training.epochs * settings.distillation.rehearsal * kept.token_count(),
            );
        }
        Ok((text, unseen))
    }

    /// Gives the number of tokens in the copies.
    fn add_swapped(
        &self,
        labeller: &mut Labeller,
        teacher: &Model,
        stored_labelled: usize,
        config: &Config,
    ) -> Result<usize> {
        let settings = config.settings();
        let copies = settings.distillation.swaps;
        if self.kept.given_task() != Task::Spans || copies == 0 || teacher.columns() > 0 {
            return Ok(0);
        }
        // Held-out sentences are stored after the others, and are no source.
        let stored_kept = stored_labelled.min(self.kept.sentences().len());
        let stored = (0..stored_kept).chain(stored_labelled..labeller.store.len());
        let sources =
            Sources::new(teacher, self.kept, &labeller.store, stored, stored_labelled == 0)?;
        labeller.begin(LABELLING_SWAPPED, copies * sources.tokens);
        let mut rng = ChaCha8Rng::seed_from_u64(settings.training.seed);
        let mut tokens = 0;
        for (source, spans) in (0..copies).flat_map(|_| &sources.sentences) {
            let sentence = match *source {
                Source::Labelled(sentence) => sentence.clone(),
                Source::Stored(number) => labeller.store.read(number)?.sentence,
            };
            let copy = sources.pool.copy(&sentence, spans, &mut rng);
            tokens += copy.len();
            labeller.add(vec![copy])?;
        }
        labeller.flush().map(|()| tokens)
    }
}

fn fill_in(labeller: &mut Labeller, corpora: &[&Corpus]) -> Result<()> {
    labeller
        .begin("filling in partial labels", corpora.iter().map(|part| part.token_count()).sum());
    for corpus in corpora {
        for document in corpus.sentences().chunk_by(|a, b| a.document() == b.document()) {
            labeller.add(document.to_vec())?;
        }
    }
    labeller.flush()
}

/// Tokens: of the raw text, and of what the teacher has labelled.
#[derive(Default)]
struct Counts {
    all: usize,
    raw: usize,
    least_sure: usize,
    swapped: usize,
}

impl Counts {
    fn summary(&self, rehearses: bool) -> String {
        let who = if rehearses { "old model" } else { "teacher" };
        let mut line = format!("{who}: labelled {} of raw text", counted(self.raw, "token"));
        if self.least_sure > 0 {
            let [chosen, rest] =
                [self.least_sure, self.all - self.raw].map(|n| counted(n, "token"));
            line +=
                &format!(", and of the other {rest} the {chosen} that a student was least sure of");
        }
        if self.swapped > 0 {
            line += &format!(", and {} with entities swapped", counted(self.swapped, "more token"));
        }
        line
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
        stored: impl Iterator<Item = usize>,
        has_gold: bool,
    ) -> Result<Self> {
        let tag_set = teacher.tag_set();
        let pool = SwapPool::new(tag_set.types().len());
        let mut sources = Self { sentences: Vec::new(), tokens: 0, pool };
        if has_gold {
            let labels = tag_set.labels_of(train);
            let relabel = |span: Span| Some(Span { label: labels[span.label]?, ..span });
            for sentence in train.sentences() {
                let spans = train.spans(sentence).into_iter().filter_map(relabel).collect();
                sources.add(Source::Labelled(sentence), sentence, spans);
            }
        }
        let (crfs, workspace) = (Crfs::new(teacher), &mut Workspace::default());
        for number in stored {
            let mut stored = store.read(number)?;
            let spans = crfs.spans(&stored.sentence, stored.emissions.view_mut(), workspace);
            sources.add(
                Source::Stored(number),
                &stored.sentence,
                outermost(&spans.unwrap_or_default()),
            );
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
