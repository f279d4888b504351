//! Several networks of one shape, trained apart, whose emissions and CRF scores are averaged.
//!
//! They share a frozen transformer, which is most of the work, so they cost little more than one.
//! Their tensors stand in one list, and those of the second have names such as `ensemble.2.linear.bias`.

use rayon::prelude::*;

use super::engine::{Engine, State, Step};
use crate::error::Result;
use crate::features::Batch;
use crate::nn::{Weights, dropout_key};

const PREFIX: &str = "ensemble.";

/// What a tensor is called in this member, counted from 0.
pub(super) fn name_in_member(member: usize, name: &str) -> String {
    if member == 0 { name.to_owned() } else { format!("{PREFIX}{}.{name}", member + 1) }
}

/// The inverse of that.
pub(crate) fn member_and_name(name: &str) -> (usize, &str) {
    let numbered = name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('.'));
    let parsed = numbered.and_then(|(number, own)| Some((number.parse::<usize>().ok()? - 1, own)));
    parsed.unwrap_or((0, name))
}

/// Those of these tensors that are of one member, by their names in it.
pub(super) fn of_member<'a, T: Clone + 'a, All: FromIterator<(String, T)>>(
    tensors: impl IntoIterator<Item = (&'a String, &'a T)>,
    member: usize,
) -> All {
    let own = tensors.into_iter().map(|(name, values)| (member_and_name(name), values));
    let own = own.filter(|((owner, _), _)| *owner == member);
    own.map(|((_, name), values)| (name.to_owned(), values.clone())).collect()
}

impl Weights {
    pub(crate) fn of_member(&self, member: usize) -> Self {
        Self(of_member(self.0.iter().map(|(name, values)| (name, values)), member))
    }

    fn of_ensemble(members: impl IntoIterator<Item = Self>) -> Self {
        let renamed = members.into_iter().enumerate().flat_map(|(member, own)| {
            own.0.into_iter().map(move |(name, values)| (name_in_member(member, &name), values))
        });
        Self(renamed.collect())
    }
}

/// Trains each member on the same batches, with its own dropout. A loss is the mean of theirs.
pub(crate) struct EnsembleEngine(Vec<Box<dyn Engine>>);

impl EnsembleEngine {
    /// `engine` makes that of one member.
    pub fn boxed(
        members: usize,
        state: State,
        engine: impl Fn(State) -> Result<Box<dyn Engine>>,
    ) -> Result<Box<dyn Engine>> {
        if members == 1 {
            return engine(state);
        }
        let of_member = |member| {
            let moments = state.moments.iter().map(|all| all.of_member(member)).collect();
            engine(State { weights: state.weights.of_member(member), moments })
        };
        Ok(Box::new(Self((0..members).map(of_member).collect::<Result<_>>()?)))
    }

    fn each<T>(&mut self, ask: impl Fn(&mut dyn Engine) -> Result<T>) -> Result<Vec<T>> {
        self.0.iter_mut().map(|member| ask(&mut **member)).collect()
    }

    fn mean(&mut self, loss: impl Fn(&mut dyn Engine) -> Result<f64>) -> Result<f64> {
        Ok(self.each(loss)?.iter().sum::<f64>() / self.0.len() as f64)
    }
}

impl Engine for EnsembleEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        self.0.par_iter_mut().enumerate().try_for_each(|(member, engine)| {
            engine.train(batch, Step { key: dropout_key(step.key, member as u64), ..step })
        })
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.mean(|member| member.take_loss())
    }

    fn loss(&mut self, batch: &Batch) -> Result<f64> {
        self.mean(|member| member.loss(batch))
    }

    fn weights(&mut self) -> Result<Weights> {
        Ok(Weights::of_ensemble(self.each(|member| member.weights())?))
    }

    fn moments(&mut self) -> Result<Vec<Weights>> {
        let mut by_member = self.each(|member| member.moments())?;
        let kinds = 0..by_member[0].len();
        let of_kind = |kind: usize| {
            Weights::of_ensemble(by_member.iter_mut().map(|own| std::mem::take(&mut own[kind])))
        };
        Ok(kinds.map(of_kind).collect())
    }
}
