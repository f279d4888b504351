//! What training shows on standard error: a bar on a terminal, and a line an epoch everywhere.

use std::ops::ControlFlow;
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::terminal;
use crate::control::{Epoch, Event, Progress, Work};
use crate::tags::Task;

const PARTS: u64 = 1000;
const TEMPLATE: &str = "{prefix} {wide_bar} {percent:>3}%  {msg}";
/// Where there is no bar, long work gets a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

static STOP: AtomicBool = AtomicBool::new(false);

/// The user has pressed Ctrl-C. The text says what is kept.
#[derive(Debug, thiserror::Error)]
#[error("stopped{0}")]
pub struct Interrupted(pub String);

/// From now on, a first Ctrl-C or SIGTERM lets the run be saved, and a second ends it at once.
pub fn catch_interrupts() -> Result<()> {
    let on_interrupt = || {
        if STOP.swap(true, Relaxed) {
            process::exit(130);
        }
    };
    ctrlc::set_handler(on_interrupt).context("cannot catch Ctrl-C")
}

/// Whether to go on, or the user has asked to stop.
pub fn go_on() -> ControlFlow<()> {
    if STOP.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

pub struct Display {
    bar: ProgressBar,
    /// What the dev score is called.
    metric: &'static str,
    activity: Option<Activity>,
    /// If the run reports how far it has come as a whole, the bar shows that.
    whole: Option<WholeRun>,
    /// How many epochs are planned, once training has begun.
    epochs: Option<usize>,
    has_shown_an_epoch: bool,
}

/// One piece of work, from where it was first seen. A resumed one does not start at 0.
struct Activity {
    name: String,
    first_fraction: f64,
    last_fraction: f64,
    start: Instant,
    last_logged: Option<Instant>,
}

/// The share of a run that is done, and the pace so far.
struct WholeRun {
    fraction: f64,
    last_moved: Instant,
    /// The share that was worked through and not skipped, and the time that it took.
    worked: f64,
    time: Duration,
}

impl WholeRun {
    /// A larger step than this is over work that a stopped run had done.
    const LARGEST_STEP: f64 = 0.03;

    fn new(fraction: f64) -> Self {
        Self { fraction, last_moved: Instant::now(), worked: 0.0, time: Duration::ZERO }
    }

    fn advance(&mut self, fraction: f64) {
        if fraction - self.fraction <= Self::LARGEST_STEP {
            self.worked += fraction - self.fraction;
            self.time += self.last_moved.elapsed();
        }
        (self.fraction, self.last_moved) = (fraction, Instant::now());
    }

    fn seconds_left(&self) -> f64 {
        self.time.as_secs_f64() * (1.0 - self.fraction) / self.worked
    }
}

impl Display {
    pub fn new(task: Task) -> Self {
        let metric = if task == Task::Labels { "accuracy" } else { "F1" };
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(PARTS).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, metric, activity: None, whole: None, epochs: None, has_shown_an_epoch: false }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Stage(_) => {}
            &Event::Overall(done) => self.whole.get_or_insert(WholeRun::new(done)).advance(done),
            Event::Note(note) => self.note(note),
            Event::Warning(warning) => self.bar.suspend(|| terminal::warning(warning)),
            Event::Progress(progress) => self.show_progress(progress),
            Event::Epoch(epoch) => self.show_epoch(epoch),
            Event::Work(Work { description, fraction, .. }) => {
                self.show_work(description, *fraction)
            }
        }
    }

    pub fn note(&self, note: &str) {
        self.bar.suspend(|| terminal::note(note));
    }

    pub fn show_work(&mut self, description: &str, fraction: f64) {
        // The same work may start again on another corpus, which needs no second heading.
        let same_work = self.activity.as_ref().filter(|activity| activity.name == description);
        let last_logged = same_work.and_then(|activity| activity.last_logged);
        let time_left = self.advance(description, fraction);
        self.bar.set_prefix(terminal::plain(description).into_owned());
        self.bar.set_message(time_left.clone());
        let activity = self.activity.as_mut().expect("it was just set");
        activity.last_logged = last_logged;
        if !self.bar.is_hidden() {
            return;
        }
        match last_logged {
            None => terminal::note(format_args!("{description}...")),
            Some(at) if at.elapsed() >= LOG_INTERVAL && fraction < 1.0 => {
                let line = format!("{description}: {:.0}%  {time_left}", 100.0 * fraction);
                terminal::note(line.trim_end());
            }
            Some(_) => return,
        }
        activity.last_logged = Some(Instant::now());
    }

    fn show_progress(&mut self, progress: &Progress) {
        let &Progress { epoch, epochs, fraction, loss, tokens_per_second, .. } = progress;
        self.epochs = Some(epochs);
        let time_left = self.advance("training", fraction);
        let speed = HumanCount(tokens_per_second as u64);
        self.bar.set_prefix(format!("epoch {epoch}/{epochs}"));
        self.bar.set_message(format!("loss {loss:.4}  {speed} tokens/s  {time_left}"));
    }

    /// Moves the bar, and gives the time that is left, once that can be told.
    fn advance(&mut self, name: &str, fraction: f64) -> String {
        self.activity
            .take_if(|activity| activity.name != name || fraction < activity.last_fraction);
        let activity = self.activity.get_or_insert_with(|| Activity {
            name: name.to_owned(),
            first_fraction: fraction,
            last_fraction: fraction,
            start: Instant::now(),
            last_logged: None,
        });
        activity.last_fraction = fraction;
        let left_over_done = (1.0 - fraction) / (fraction - activity.first_fraction);
        let (shown, seconds) = match &self.whole {
            Some(whole) if whole.fraction < 1.0 => (whole.fraction, whole.seconds_left()),
            _ => (fraction, activity.start.elapsed().as_secs_f64() * left_over_done),
        };
        self.bar.set_position((shown * PARTS as f64) as u64);
        match Duration::try_from_secs_f64(seconds) {
            Ok(left) => format!("{} left", HumanDuration(left)),
            Err(_) => String::new(),
        }
    }

    fn show_epoch(&mut self, epoch: &Epoch) {
        if !self.has_shown_an_epoch {
            self.has_shown_an_epoch = true;
            let mut legend = "an epoch is one pass over the data: the loss should fall".to_owned();
            if epoch.dev_score.is_some() {
                legend += &format!(", and the dev {} rise towards 100", self.metric);
            }
            self.note(&legend);
        }
        self.note(&self.summary(epoch));
    }

    fn summary(&self, epoch: &Epoch) -> String {
        let mut line = format!("epoch {:>2}", epoch.number);
        if let Some(epochs) = self.epochs {
            line += &format!("/{epochs}");
        }
        line += &format!("  loss {:.4}", epoch.loss);
        if let Some(loss) = epoch.dev_loss {
            line += &format!("  dev loss {loss:.4}");
        }
        if let Some(score) = epoch.dev_score {
            line += &format!("  dev {} {:5.2}", self.metric, 100.0 * score);
        }
        if let Some(agreement) = epoch.agreement {
            line += &format!("  agreement {:5.2}", 100.0 * agreement);
        }
        line += &format!("  {:.1} s", epoch.seconds);
        if epoch.improved {
            line += "  best so far";
        }
        line
    }
}
