//! The choice of instruction set, made once at run time.

use std::sync::LazyLock;

#[cfg(target_arch = "aarch64")]
use pulp::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Portable,
}

impl Isa {
    /// All that this processor has, the fastest first.
    pub(crate) fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if let Some(proof) = V4::try_new() {
            found.push(Self::Avx512(proof));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(proof) = V3::try_new() {
            found.push(Self::Avx2(proof));
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(proof) = Neon::try_new() {
            found.push(Self::Neon(proof));
        }
        found.push(Self::Portable);
        found
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
        }
    }

    /// The one in use: the fastest, unless `BILSTM_CRF_SIMD` names another that is available.
    #[inline]
    pub(crate) fn current() -> Self {
        static CHOSEN: LazyLock<Isa> = LazyLock::new(|| {
            let available = Isa::available();
            let asked = std::env::var("BILSTM_CRF_SIMD").unwrap_or_default();
            *available.iter().find(|isa| isa.name() == asked).unwrap_or(&available[0])
        });
        #[cfg(test)]
        if let Some(isa) = FORCED.get() {
            return isa;
        }
        *CHOSEN
    }

    /// Has the compiler infer `FnOnce` for a closure. It calls an `Fn` or `FnMut` closure through a
    /// shim, which it may compile apart, without the instruction set.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[inline(always)]
    pub(crate) fn once<R, K: FnOnce() -> R>(kernel: K) -> K {
        kernel
    }

    /// Runs `test` on each available instruction set, on one thread.
    #[cfg(test)]
    pub(crate) fn on_each(test: impl Fn(Self) + Sync) {
        for isa in Self::available() {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .start_handler(move |_| FORCED.set(Some(isa)));
            pool.build().unwrap().install(|| test(isa));
        }
    }
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Isa>> = const { std::cell::Cell::new(None) });

/// `simd!(kernel::<F, T...>(args))` calls `kernel::<F, V, T...>(args)`, where `V` is the
/// [`Lanes`](super::Lanes) of the current instruction set, and compiles it for that set.
///
/// A kernel for `f32` alone has only `V`: `simd!(kernel(args))` calls `kernel::<V>(args)`.
macro_rules! simd {
    ($kernel:ident::<$float:ty $(, $extra:tt)*>($($argument:expr),* $(,)?)) => {
        $crate::math::simd!(@call $kernel, $float, [$float,], [$($extra),*], ($($argument),*))
    };
    ($kernel:ident($($argument:expr),* $(,)?)) => {
        $crate::math::simd!(@call $kernel, f32, [], [], ($($argument),*))
    };
    (@call $kernel:ident, $float:ty, [$($before:tt)*], [$($after:tt)*], $arguments:tt) => {{
        use $crate::math::{Isa, Vectors};
        #[allow(deprecated, reason = "each arm holds the proof of its instruction set")]
        match Isa::current() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(proof) if const { <$float as Vectors>::SPECIALISED } => proof.vectorize(Isa::once(
                #[inline(always)]
                || $kernel::<$($before)* <$float as Vectors>::Avx512, $($after)*> $arguments,
            )),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(proof) if const { <$float as Vectors>::SPECIALISED } => proof.vectorize(Isa::once(
                #[inline(always)]
                || $kernel::<$($before)* <$float as Vectors>::Avx2, $($after)*> $arguments,
            )),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(proof) if const { <$float as Vectors>::SPECIALISED } => proof.vectorize(Isa::once(
                #[inline(always)]
                || $kernel::<$($before)* <$float as Vectors>::Neon, $($after)*> $arguments,
            )),
            _ => $kernel::<$($before)* <$float as Vectors>::Portable, $($after)*> $arguments,
        }
    }};
}
pub(crate) use simd;
