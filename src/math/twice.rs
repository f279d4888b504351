//! Two vectors as one.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Float, Lanes};

/// Each operation is done on both in turn, so that one runs while the other waits for its result.
/// That pays in a long chain of operations, such as a cell's. No lane's value changes.
#[derive(Clone, Copy)]
pub(crate) struct Twice<V>(V, V);

/// Methods that are the same on each half.
macro_rules! on_each_half {
    ($($method:ident($($argument:ident),*)),+) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> Self {
            Self(self.0.$method($($argument.0),*), self.1.$method($($argument.1),*))
        }
    )+};
}

macro_rules! operators {
    ($($name:ident $method:ident($($argument:ident)?)),+) => {$(
        impl<V: $name<Output = V>> $name for Twice<V> {
            type Output = Self;

            on_each_half!($method($($argument)?));
        }
    )+};
}
operators!(Add add(other), Sub sub(other), Mul mul(other), Div div(other), Neg neg());

impl<F: Float, V: Lanes<F>> Lanes<F> for Twice<V> {
    const N: usize = 2 * V::N;
    const REGISTERS: usize = V::REGISTERS / 2;

    on_each_half!(
        mul_add(factor, term),
        max(other),
        min(other),
        if_greater(other, then, otherwise)
    );
    on_each_half!(sqrt(), exp(), pair(high), low(), high());

    #[inline(always)]
    fn splat(x: F) -> Self {
        Self(V::splat(x), V::splat(x))
    }

    #[inline(always)]
    fn of(x: f64) -> Self {
        Self(V::of(x), V::of(x))
    }

    #[inline(always)]
    fn load(values: &[F]) -> Self {
        Self(V::load(values), V::load(values.get(V::N..).unwrap_or_default()))
    }

    #[inline(always)]
    fn load_i8(values: &[i8]) -> Self {
        Self(V::load_i8(values), V::load_i8(values.get(V::N..).unwrap_or_default()))
    }

    #[inline(always)]
    fn store(self, values: &mut [F]) {
        self.0.store(values);
        self.1.store(values.get_mut(V::N..).unwrap_or_default());
    }

    #[inline(always)]
    fn reduce_sum(self) -> F {
        (self.0 + self.1).reduce_sum()
    }

    #[inline(always)]
    fn reduce_max(self) -> F {
        self.0.max(self.1).reduce_max()
    }
}
