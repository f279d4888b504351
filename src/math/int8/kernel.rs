//! The choice of instructions for int8 products.
#![allow(unsafe_code)]

use std::hint::black_box;

#[cfg(target_arch = "aarch64")]
use super::neon::NeonDot;
use super::portable::Halves;
use super::register::Register;
#[cfg(target_arch = "x86_64")]
use super::x86::{Avx2, Avx512};
use crate::math::limit::run_chains;
use crate::math::{Isa, Lanes};

/// Instructions for int8 products that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Int8Kernel(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
    Portable,
}

/// Work that is written once for every [`Register`].
pub(super) trait Job {
    type Output;

    /// A tile of `HEIGHT` by `VECTORS` sums fits in the registers. It must be `#[inline(always)]`.
    ///
    /// # Safety
    ///
    /// The processor must have the instruction set of `R`.
    unsafe fn run<R: Register, const HEIGHT: usize, const VECTORS: usize>(self) -> Self::Output;
}

impl Int8Kernel {
    /// The fastest that goes with the instruction set in use.
    #[inline]
    pub(crate) fn current() -> Self {
        Self::fastest(Isa::current())
    }

    fn fastest(isa: Isa) -> Self {
        Self(match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) if is_x86_feature_detected!("avx512vnni") => Kind::Avx512Vnni,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) => Kind::Avx512,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) if is_x86_feature_detected!("avxvnni") => Kind::AvxVnni,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => Kind::Avx2,
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) if std::arch::is_aarch64_feature_detected!("dotprod") => Kind::NeonDot,
            _ => Kind::Portable,
        })
    }

    /// All that this processor has, the fastest first.
    #[cfg(test)]
    pub(crate) fn available() -> Vec<Self> {
        let mut found = Vec::new();
        for isa in Isa::available() {
            found.push(Self::fastest(isa));
            #[cfg(target_arch = "x86_64")]
            match isa {
                Isa::Avx512(_) => found.push(Self(Kind::Avx512)),
                Isa::Avx2(_) => found.push(Self(Kind::Avx2)),
                Isa::Portable => {}
            }
        }
        found.dedup();
        found
    }

    pub(crate) fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512Vnni => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::AvxVnni => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Kind::NeonDot => "neon-dotprod",
            Kind::Portable => "portable",
        }
    }

    /// Runs the loop that measures the limit of these instructions.
    pub(crate) fn run_limit_loop(self) {
        self.run(LimitLoop);
    }

    /// Compiles `job` for these instructions, and runs it.
    pub(super) fn run<J: Job>(self, job: J) -> J::Output {
        // SAFETY: a kernel is made only above, from an `Isa` and the features that were detected.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512Vnni => on_avx512_vnni(job),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512 => on_avx512(job),
                #[cfg(target_arch = "x86_64")]
                Kind::AvxVnni => on_avx_vnni(job),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx2 => on_avx2(job),
                #[cfg(target_arch = "aarch64")]
                Kind::NeonDot => on_neon_dot(job),
                Kind::Portable => job.run::<Halves, 2, 4>(),
            }
        }
    }
}

struct LimitLoop;

impl Job for LimitLoop {
    type Output = ();

    #[inline(always)]
    unsafe fn run<R: Register, const HEIGHT: usize, const VECTORS: usize>(self) {
        // SAFETY: the caller's promise.
        let weights = unsafe { R::splat(black_box(1)) };
        // A sum is its own activations, or the compiler would multiply only once.
        run_chains::<R::Floats, R>(
            weights,
            2 * 4 * R::Floats::N,
            #[inline(always)]
            |sum| sum.dot(sum, weights),
        );
    }
}

/// Defines a function that runs a job with these features, registers and size of tile.
macro_rules! entry {
    ($name:ident, $arch:literal, $features:literal, $register:ty, $height:literal x $vectors:literal) => {
        #[cfg(target_arch = $arch)]
        #[target_feature(enable = $features)]
        fn $name<J: Job>(job: J) -> J::Output {
            // SAFETY: this function has the features that the register needs.
            unsafe { job.run::<$register, $height, $vectors>() }
        }
    };
}
entry!(on_avx512_vnni, "x86_64", "avx512bw,avx512dq,avx512vl,avx512vnni", Avx512<true>, 6 x 4);
entry!(on_avx512, "x86_64", "avx512bw,avx512dq,avx512vl", Avx512<false>, 4 x 4);
entry!(on_avx_vnni, "x86_64", "avx2,fma,avxvnni", Avx2<true>, 6 x 2);
entry!(on_avx2, "x86_64", "avx2,fma", Avx2<false>, 5 x 2);
entry!(on_neon_dot, "aarch64", "dotprod", NeonDot, 6 x 4);
