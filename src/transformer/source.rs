//! Where a transformer's layers get their tensors: a Hugging Face folder, or a model file.

use crate::config::settings::Precision;
use crate::nn::{Initial, LayerNorm, Linear, Parameter, TensorSpec};
use crate::tensors::Fault;

pub(super) trait TensorSource {
    /// The tensor of this name and shape, whose values are all finite.
    fn parameter(
        &mut self,
        spec: TensorSpec,
        precision: Precision,
    ) -> Result<Parameter<f32>, Fault>;

    fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Parameter<f32>, Fault> {
        self.parameter(TensorSpec::new(name, shape, Initial::Constant(0.0)), Precision::F32)
    }

    fn linear(
        &mut self,
        name: &str,
        [inputs, outputs]: [usize; 2],
        precision: Precision,
    ) -> Result<Linear<f32>, Fault> {
        let [weight, bias] = Linear::tensors(name, inputs, outputs);
        Linear::frozen(self.parameter(weight, precision)?, self.parameter(bias, Precision::F32)?)
            .ok_or_else(|| format!("the tensor {name}.weight is out of range"))
    }

    fn norm(&mut self, name: &str, size: usize, epsilon: f32) -> Result<LayerNorm<f32>, Fault> {
        let [weight, bias] =
            LayerNorm::tensors(name, size).map(|spec| self.parameter(spec, Precision::F32));
        Ok(LayerNorm { weight: weight?, bias: bias?, epsilon })
    }
}

pub(super) fn check_finite(name: &str, values: &[f32]) -> Result<(), Fault> {
    // With no early exit, this is vectorised.
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        Ok(())
    } else {
        Err(format!("the tensor {name} holds a value that is not finite"))
    }
}
