//! A score for data that is too small to spare a test set.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::pipeline::Pipeline;
use super::prepared::Prepared;
use super::training::Ending;
use crate::corpus::Corpus;
use crate::wording::counted;
use crate::{Device, Error, Interval, Result, Scores, Tagger};

const MAX_FOLDS: usize = 100;

/// The outcome of [`Trainer::cross_validate`](crate::Trainer::cross_validate).
///
/// Its figures are of F1, or of accuracy if the task is labels.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The scores on each fold, of a model that was trained on the others.
    pub folds: Vec<Scores>,
    /// The mean over the folds.
    pub mean: f64,
    /// The standard deviation over the folds.
    pub deviation: f64,
    /// A 95% interval of the mean, from each fold's bootstrap over its sentences.
    pub interval: Interval,
}

pub(super) fn cross_validate(
    pipeline: &mut Pipeline,
    data: &mut Prepared,
    count: usize,
    device: Device,
) -> Result<CrossValidation> {
    let corpus = data.given;
    let fold_of = assign_folds(corpus, count, pipeline.config.settings().training.seed)?;
    let mut folds = Vec::new();
    let mut margins = Vec::new();
    for fold in 0..count {
        pipeline.control.note(format!("fold {} of {count}", fold + 1))?;
        let (test, train): (Vec<usize>, Vec<usize>) =
            (0..fold_of.len()).partition(|&sentence| fold_of[sentence] == fold);
        let training = pipeline.fit(data, &train, None, true)?;
        let model = match (training.ending, training.model) {
            (Ending::Diverged(advice), _) => Err(Error::Diverged(advice))?,
            (Ending::Interrupted, _) | (_, None) => Err(Error::Interrupted)?,
            (_, Some(model)) => model,
        };
        let tagger = Tagger::on(model, device)?;
        let test = corpus.select(test);
        let evaluation = pipeline.threads.run(|| tagger.evaluate(&test))?;
        let interval = evaluation.headline_interval();
        margins.push((interval.high - interval.low) / 2.0);
        folds.push(evaluation.scores);
    }

    let count = count as f64;
    let mean = folds.iter().map(Scores::headline).sum::<f64>() / count;
    let squares: f64 = folds.iter().map(|scores| (scores.headline() - mean).powi(2)).sum();
    // The folds' sentences are disjoint, so the variances of their scores add.
    let margin = margins.iter().map(|margin| margin * margin).sum::<f64>().sqrt() / count;
    let interval = Interval { low: (mean - margin).max(0.0), high: (mean + margin).min(1.0) };
    Ok(CrossValidation { folds, mean, deviation: (squares / (count - 1.0)).sqrt(), interval })
}

/// The fold of each sentence. A document stays whole, since its sentences share their names.
fn assign_folds(corpus: &Corpus, count: usize, seed: u64) -> crate::Result<Vec<usize>> {
    if !(2..=MAX_FOLDS).contains(&count) {
        return Err(Error::config(format!("the folds must be from 2 to {MAX_FOLDS}, not {count}")));
    }
    let mut documents = Vec::new();
    let mut start = 0;
    for document in corpus.sentences().chunk_by(|a, b| a.document() == b.document()) {
        documents.push(start..start + document.len());
        start += document.len();
    }
    if documents.len() < count {
        let found = counted(documents.len(), "document");
        let message = format!("it has {found}, too few for {count} folds that keep each one whole");
        return Err(Error::data(corpus.name(), None, message));
    }

    // The longest go first, each to the smallest fold so far.
    documents.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    documents.sort_by_key(|document| std::cmp::Reverse(document.len()));
    let mut sizes = vec![0; count];
    let mut fold_of = vec![0; corpus.sentences().len()];
    for document in documents {
        let fold = (0..count).min_by_key(|&fold| sizes[fold]).expect("there are folds");
        sizes[fold] += document.len();
        fold_of[document].fill(fold);
    }
    Ok(fold_of)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ReadOptions;

    #[test]
    fn a_document_stays_in_one_fold_and_the_folds_are_even() {
        let document =
            |sentences| "-DOCSTART- O\n\n".to_owned() + &"Ada B-PER\n\n".repeat(sentences);
        let file: String = [3, 1, 2, 2, 1, 3].map(document).concat();
        let corpus = Corpus::from_reader(file.as_bytes(), "a", &ReadOptions::default()).unwrap();
        let folds = assign_folds(&corpus, 3, 1).unwrap();
        for (pair, folds) in corpus.sentences().windows(2).zip(folds.windows(2)) {
            assert!(pair[0].document() != pair[1].document() || folds[0] == folds[1]);
        }
        assert_eq!([0, 1, 2].map(|fold| folds.iter().filter(|&&f| f == fold).count()), [4, 4, 4]);
        assert!(assign_folds(&corpus, 7, 1).unwrap_err().to_string().contains("6 documents"));
    }
}
