//! Loading and launching kernels, and the macro that declares the kernels of a file.

use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaModule, DeviceRepr, LaunchConfig};
use cudarc::nvrtc::Ptx;

use super::card::Card;
use super::memory::{Address, Slice};
use super::nvrtc::{Nvrtc, cache_folder};
use crate::error::Result;

pub(super) const WARP: usize = 32;

/// The blocks and threads of a launch. One with no blocks does nothing.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    blocks: [usize; 2],
    threads: usize,
    shared_bytes: usize,
}

impl Grid {
    /// The size of a block, where a kernel has no reason for another.
    pub(super) const THREADS: usize = 256;

    /// `threads` is rounded up to whole warps.
    pub(super) fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks: [blocks, 1], threads: threads.next_multiple_of(WARP), shared_bytes: 0 }
    }

    /// A thread for each of `count` things.
    pub(super) fn over(count: usize) -> Self {
        Self::new(count.div_ceil(Self::THREADS), Self::THREADS)
    }

    /// A warp for each of `count` things.
    pub(super) fn warps(count: usize) -> Self {
        Self::over(count * WARP)
    }

    /// The same blocks for each `blockIdx.y` below `count`.
    pub(super) fn times(self, count: usize) -> Self {
        Self { blocks: [self.blocks[0], count], ..self }
    }

    /// With shared memory for `count` values of `T`.
    pub(super) fn sharing<T>(self, count: usize) -> Self {
        Self { shared_bytes: (count * size_of::<T>()).next_multiple_of(16), ..self }
    }

    /// None if there is nothing to launch.
    pub(super) fn config(self) -> Option<LaunchConfig> {
        if self.blocks.contains(&0) {
            return None;
        }
        // The driver refuses a count that is too large.
        let [x, y] = self.blocks.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        Some(LaunchConfig {
            grid_dim: (x, y, 1),
            block_dim: (self.threads as u32, 1, 1),
            shared_mem_bytes: self.shared_bytes as u32,
        })
    }
}

/// What a launch function takes, and what its kernel gets for it.
pub(super) trait Argument {
    type Parameter;

    fn parameter(self) -> Self::Parameter;
}

impl<'a, T: Copy> Argument for Slice<'a, T> {
    type Parameter = Address<'a, T>;

    fn parameter(self) -> Self::Parameter {
        self.address()
    }
}

/// None is the null pointer.
impl<'a, T: Copy> Argument for Option<Slice<'a, T>> {
    type Parameter = Address<'a, T>;

    fn parameter(self) -> Self::Parameter {
        self.into()
    }
}

impl Argument for usize {
    type Parameter = u32;

    fn parameter(self) -> u32 {
        u32::try_from(self).expect("a batch's rows were checked")
    }
}

/// Types that have the same layout in the kernels.
macro_rules! passed_as_they_are {
    ($($type:ty),* $(,)?) => {$(
        impl $crate::cuda::launch::Argument for $type {
            type Parameter = Self;

            fn parameter(self) -> Self {
                self
            }
        }
    )*};
}

/// Lets cudarc pass a value's bytes.
#[repr(transparent)]
pub(super) struct Bytes<T>(pub T);

// SAFETY: it only holds the parameters of `Argument`s, which are plain data with C's layout.
unsafe impl<T> DeviceRepr for Bytes<T> {}

pub(super) fn load_module(card: &Card, source: &str) -> Result<Arc<CudaModule>> {
    let code = Nvrtc::for_card(card)?.machine_code(source, cache_folder().as_deref())?;
    card.call("load the kernels", || card.context.load_module(Ptx::from_binary(code)))
}

/// A kernel, allowed all the shared memory that the card has.
pub(super) fn load_kernel(
    card: &Card,
    module: &Arc<CudaModule>,
    name: &str,
) -> Result<CudaFunction> {
    card.call(format_args!("load the kernel {name}"), || {
        let kernel = module.load_function(name)?;
        let shared_bytes = card.shared_bytes as i32;
        kernel.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)?;
        Ok(kernel)
    })
}

/// A kernel's name, and the type name, size and alignment of each argument that the host passes.
#[cfg(test)]
pub(super) type Signature = (&'static str, &'static [(&'static str, usize, usize)]);

/// Declares a struct that holds the kernels of a file, with a method that launches each.
macro_rules! kernels {
    ($(#[$doc:meta])* struct $name:ident = $file:literal;
     $(fn $kernel:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        $(#[$doc])*
        pub(super) struct $name {
            $($kernel: cudarc::driver::CudaFunction,)*
        }

        const _: () = {
            use cudarc::driver::PushKernelArg;
            use $crate::error::Result;
            use $crate::cuda::{cache::Cache, card::Card, launch::*, stream::Queue};

            impl $name {
                pub(super) const SOURCE: &str = include_str!(concat!("../../kernels/", $file));

                #[cfg(test)]
                pub(super) const SIGNATURES: &[Signature] = &[$((
                    stringify!($kernel),
                    &[$((
                        stringify!($type),
                        size_of::<<$type as Argument>::Parameter>(),
                        align_of::<<$type as Argument>::Parameter>(),
                    )),*],
                )),*];

                /// `defines` goes before the text of the file.
                pub(super) fn load(card: &Card, defines: &str) -> Result<&'static Self> {
                    static LOADED: Cache<(u32, String), $name> = Cache::new();
                    let load = || Self::from_source(card, &format!("{defines}{}", Self::SOURCE));
                    LOADED.get((card.index, defines.into()), load)
                }

                pub(super) fn from_source(card: &Card, source: &str) -> Result<Self> {
                    // An error would unload the module, which needs the context.
                    let _current = card.enter()?;
                    let module = load_module(card, source)?;
                    Ok(Self { $($kernel: load_kernel(card, &module, stringify!($kernel))?,)* })
                }

                $(
                    #[allow(clippy::too_many_arguments, reason = "they are the kernel's")]
                    pub(super) fn $kernel(
                        &self,
                        queue: &mut Queue,
                        grid: Grid,
                        $($argument: $type),*
                    ) -> Result<()> {
                        let Some(config) = grid.config() else { return Ok(()) };
                        $(let $argument = Bytes($argument.parameter());)*
                        let card = queue.card();
                        let mut launch = queue.ready()?.launch_builder(&self.$kernel);
                        $(launch.arg(&$argument);)*
                        // SAFETY: a test compares these arguments with the parameters in the PTX,
                        // and each address is that of a live view.
                        let launch = || unsafe { launch.launch(config) }.map(drop);
                        card.call(concat!("run ", stringify!($kernel)), launch)
                    }
                )*
            }
        };
    };
}

pub(super) use {kernels, passed_as_they_are};
