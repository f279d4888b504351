//! What training shows on standard error: a bar on a terminal, and a line an epoch everywhere.

use std::time::{Duration, Instant};

use bilstm_crf::{Epoch, Event, Progress};
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal;

const PARTS: u64 = 1000;
const TEMPLATE: &str = "{prefix} {wide_bar} {percent:>3}%  {msg}";

pub struct Display {
    bar: ProgressBar,
    /// What the dev score is called.
    metric: &'static str,
    /// The first progress seen, and when. A resumed run does not start at 0.
    first: Option<(f64, Instant)>,
}

impl Display {
    pub fn new(metric: &'static str) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(PARTS).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, metric, first: None }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Note(note) => self.bar.suspend(|| terminal::note(note)),
            Event::Warning(warning) => self.bar.suspend(|| terminal::warning(warning)),
            Event::Progress(progress) => self.advance(progress),
            Event::Epoch(epoch) => self.bar.suspend(|| terminal::note(self.summary(epoch))),
            _ => {}
        }
    }

    fn advance(&mut self, progress: &Progress) {
        let &Progress { epoch, epochs, fraction, loss, tokens_per_second, .. } = progress;
        let mut message =
            format!("loss {loss:.4}  {} tokens/s", HumanCount(tokens_per_second as u64));
        let (first, start) = *self.first.get_or_insert((fraction, Instant::now()));
        let parts_left = (1.0 - fraction) / (fraction - first);
        if let Ok(left) = Duration::try_from_secs_f64(start.elapsed().as_secs_f64() * parts_left) {
            message += &format!("  {} left", HumanDuration(left));
        }
        self.bar.set_position((fraction * PARTS as f64) as u64);
        self.bar.set_prefix(format!("epoch {epoch}/{epochs}"));
        self.bar.set_message(message);
    }

    fn summary(&self, epoch: &Epoch) -> String {
        let mut line = format!("epoch {:>2}  loss {:.4}", epoch.number, epoch.loss);
        if let Some(loss) = epoch.dev_loss {
            line += &format!("  dev loss {loss:.4}");
        }
        if let Some(score) = epoch.dev_score {
            line += &format!("  dev {} {:5.2}", self.metric, 100.0 * score);
        }
        line + &format!("  {:.1} s{}", epoch.seconds, if epoch.best { "  best" } else { "" })
    }
}
