//! From the emissions of a piece to its best path and the probabilities around it.

use ndarray::{Array2, ArrayViewMut2};

use super::TagOptions;
use super::constraints::{self, Constraint, touching};
use super::network::{Network, Piece};
use crate::crf::{Emissions, Path, Posterior, Workspace};
use crate::data::{Span, counted, excerpt};
use crate::{Error, Result};

/// A span, by the tokens of its passage, and its probability.
pub(super) type Scored = (Span, f64);

/// What is known of a piece.
pub(super) struct Decoded {
    pub path: Vec<u32>,
    pub spans: Vec<Scored>,
    /// The best paths: the log probability and the spans of each.
    pub nbest: Vec<(f64, Vec<Scored>)>,
    /// By token and then by tag, if they were asked for.
    pub marginals: Vec<f32>,
    /// 0 unless it was asked for.
    pub entropy: f64,
}

pub(super) fn decode(
    network: &Network,
    piece: &Piece,
    mut emissions: ArrayViewMut2<f32>,
    options: &TagOptions,
    workspace: &mut Workspace<f32>,
) -> Result<Decoded> {
    let constraints = touching(&piece.passage.constraints, &piece.tokens);
    constrain(network, piece, constraints, emissions.view_mut());
    let (best, nbest) = best_path(network, piece, &mut emissions, options.nbest, workspace)?;

    let posterior = network.tempered.posterior(Emissions::new(emissions.view()), workspace);
    let spans = |path: &Path| scored_spans(network, piece, &posterior, &path.tags);
    let temperature = f64::from(network.model.temperature());
    let log_probability = |path: &Path| (path.score / temperature - posterior.log_z()).min(0.0);
    let mut marginals = Vec::new();
    if options.marginals {
        let cells = ndarray::indices(emissions.dim()).into_iter();
        marginals.extend(cells.map(|(t, tag)| posterior.marginal(t, tag).min(1.0) as f32));
    }
    Ok(Decoded {
        spans: spans(&best),
        nbest: nbest.iter().map(|path| (log_probability(path), spans(path))).collect(),
        marginals,
        entropy: if options.entropy { posterior.entropy().max(0.0) } else { 0.0 },
        path: best.tags,
    })
}

/// The best path and the `count` best. Only then are the emissions divided by the temperature, so
/// that not even rounding lets it change a path.
pub(super) fn best_path(
    network: &Network,
    piece: &Piece,
    emissions: &mut ArrayViewMut2<f32>,
    count: usize,
    workspace: &mut Workspace<f32>,
) -> Result<(Path, Vec<Path>)> {
    let scores = Emissions::new(emissions.view());
    let best = network.chain.viterbi(scores, workspace).ok_or_else(|| no_path(network, piece))?;
    let nbest = if count > 0 { network.chain.nbest(scores, count, workspace) } else { Vec::new() };
    *emissions /= network.model.temperature();
    Ok((best, nbest))
}

/// The spans of a path through the piece, each with its probability.
pub(super) fn scored_spans(
    network: &Network,
    piece: &Piece,
    posterior: &Posterior<f32>,
    path: &[u32],
) -> Vec<Scored> {
    let (set, first) = (network.model.tag_set(), piece.tokens.start);
    let score = |span: Span| {
        let placed = Span { start: first + span.start, end: first + span.end, ..span };
        (placed, network.span_tags.probability(set, posterior, span))
    };
    set.spans(path).into_iter().map(score).collect()
}

fn constrain(
    network: &Network,
    piece: &Piece,
    constraints: &[Constraint],
    mut emissions: ArrayViewMut2<f32>,
) {
    let (set, first) = (network.model.tag_set(), piece.tokens.start);
    if piece.passage.spaces_part_words {
        let parted = piece.tokens.clone().skip(1).filter(|&t| piece.passage.is_parted_before(t));
        parted.for_each(|t| constraints::break_before(t - first, set, &mut emissions));
    }
    constraints::apply(constraints, set, first, emissions);
}

/// Names the first constraint that leaves no path, and the one before it if they fail only together.
fn no_path(network: &Network, piece: &Piece) -> Error {
    let (set, length) = (network.model.tag_set(), piece.tokens.len());
    let can_be_met = |constraints: &[Constraint]| {
        let mut emissions = Array2::zeros((length, set.len()));
        constrain(network, piece, constraints, emissions.view_mut());
        network.chain.viterbi(Emissions::new(emissions.view()), &mut Workspace::default()).is_some()
    };
    let name = |Constraint { tokens, label, .. }: &Constraint| {
        let (bytes, offset) = (piece.passage.bytes(tokens.clone()), piece.passage.offset);
        let text = &piece.passage.sentence.text()[bytes.start - offset..bytes.end - offset];
        format!("{} as {:?}", excerpt(text), label.name(set))
    };
    let all = touching(&piece.passage.constraints, &piece.tokens).iter();
    let forced: Vec<Constraint> = all.filter(|c| c.weight.is_none()).cloned().collect();
    let counts: Vec<usize> = (0..=forced.len()).collect();
    let fault = match counts.partition_point(|&count| can_be_met(&forced[..count])) {
        0 => format!("the model's tags cannot make a sentence of {}", counted(length, "token")),
        count if count > forced.len() => "the model's scores are not finite".to_owned(),
        count if count > 1 && can_be_met(&forced[count - 1..count]) => {
            let [before, last] = [count - 2, count - 1].map(|i| name(&forced[i]));
            format!("the model's tags cannot spell {last} after {before}")
        }
        count => format!("the model's tags cannot spell {}", name(&forced[count - 1])),
    };
    Error::NoPath(format!("no legal path exists: {fault}"))
}
