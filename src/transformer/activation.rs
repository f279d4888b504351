//! The nonlinearity between the two products of a feed-forward block.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use serde::{Deserialize, Serialize};

use crate::math::{Float, Lanes, Twice, for_each_vector, simd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activation {
    Gelu,
    GeluTanh,
    Relu,
}

impl Activation {
    /// The one that `transformers` calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "gelu" | "gelu_python" => Some(Self::Gelu),
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Some(Self::GeluTanh),
            "relu" => Some(Self::Relu),
            _ => None,
        }
    }

    pub fn apply(self, values: &mut [f32]) {
        simd!(activate::<f32>(self, values));
    }
}

#[inline(always)]
fn activate<F: Float, V: Lanes<F>>(activation: Activation, values: &mut [F]) {
    for_each_vector(
        values.len(),
        Twice::<V>::N,
        #[inline(always)]
        |at| {
            let x = Twice::<V>::load(&values[at.clone()]);
            let y = match activation {
                Activation::Gelu => gelu(x),
                Activation::GeluTanh => gelu_tanh(x),
                Activation::Relu => x.max(Twice::of(0.0)),
            };
            y.store(&mut values[at]);
        },
    );
}

/// x Φ(x) = max(x, 0) − ½ |x| erfc(|x| / √2), with erfc to 1.5 × 10⁻⁷ by Abramowitz and Stegun's
/// formula 7.1.26.
#[inline(always)]
fn gelu<F, V: Lanes<F>>(x: V) -> V {
    let magnitude = x.max(-x);
    let z = magnitude * V::of(FRAC_1_SQRT_2);
    let t = V::of(1.0) / z.mul_add(V::of(0.327_591_1), V::of(1.0));
    let mut series = V::of(1.061_405_429);
    for coefficient in [-1.453_152_027, 1.421_413_741, -0.284_496_736, 0.254_829_592] {
        series = series.mul_add(t, V::of(coefficient));
    }
    let erfc = series * t * (-z * z).exp();
    (magnitude * V::of(-0.5)).mul_add(erfc, x.max(V::of(0.0)))
}

/// ½ x (1 + tanh u) = x σ(2u), where u = √(2/π) (x + 0.044715 x³).
#[inline(always)]
fn gelu_tanh<F, V: Lanes<F>>(x: V) -> V {
    let cubic = (x * x * V::of(0.044_715)).mul_add(x, x);
    x * (cubic * V::of(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2)).sigmoid()
}
