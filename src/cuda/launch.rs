//! Launching a kernel, and the macro that declares the kernels of a file.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys;

use super::Stream;
use super::card::{Handle, check};
use crate::Result;

pub(crate) const WARP: usize = 32;

/// The blocks and threads of a launch. One with no blocks does nothing.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    blocks: [usize; 2],
    threads: usize,
    shared_bytes: usize,
}

impl Grid {
    /// The size of a block, where a kernel has no reason for another.
    pub(crate) const THREADS: usize = 256;

    /// `threads` is rounded up to whole warps.
    pub(crate) fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks: [blocks, 1], threads: threads.next_multiple_of(WARP), shared_bytes: 0 }
    }

    /// A thread for each of `count` things.
    pub(crate) fn over(count: usize) -> Self {
        Self::new(count.div_ceil(Self::THREADS), Self::THREADS)
    }

    /// The same blocks for each `blockIdx.y` below `count`.
    pub(crate) fn times(self, count: usize) -> Self {
        Self { blocks: [self.blocks[0], count], ..self }
    }

    /// With shared memory for `count` values of `T`.
    pub(crate) fn sharing<T>(self, count: usize) -> Self {
        Self { shared_bytes: (count * size_of::<T>()).next_multiple_of(16), ..self }
    }
}

pub(super) struct Function {
    pub name: &'static str,
    pub raw: Handle<sys::CUfunc_st>,
}

impl Function {
    /// # Safety
    ///
    /// `arguments` must point to one value for each parameter of the kernel, of that size.
    pub(super) unsafe fn launch(
        &self,
        stream: &mut Stream,
        grid: Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let [x, y] = grid.blocks.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let (threads, shared) = (grid.threads as u32, grid.shared_bytes as u32);
        let (stream, arguments, extra) = (stream.ready()?, arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let status = unsafe {
            sys::cuLaunchKernel(
                self.raw.0, x, y, 1, threads, 1, 1, shared, stream, arguments, extra,
            )
        };
        check(status, format_args!("run {}", self.name))
    }
}

/// A kernel's name, and the type name, size and alignment of each argument that the host passes.
#[cfg(test)]
pub(super) type Signature = (&'static str, &'static [(&'static str, usize, usize)]);

/// Declares a struct that holds the kernels of a file, with a method that launches each.
macro_rules! kernels {
    ($(#[$doc:meta])* struct $name:ident = $file:literal;
     $(fn $kernel:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        $(#[$doc])*
        pub(crate) struct $name {
            $($kernel: $crate::cuda::launch::Function,)*
        }

        impl $name {
            pub(super) const SOURCE: &str = include_str!(concat!("../../kernels/", $file));

            #[cfg(test)]
            pub(super) const SIGNATURES: &[$crate::cuda::launch::Signature] = &[$((
                stringify!($kernel),
                &[$((stringify!($type), size_of::<$type>(), align_of::<$type>())),*],
            )),*];

            /// `defines` goes before the text of the file.
            pub(crate) fn load(defines: &str) -> $crate::Result<Self> {
                Self::from_source(&format!("{defines}{}", Self::SOURCE))
            }

            pub(super) fn from_source(source: &str) -> $crate::Result<Self> {
                let module = $crate::cuda::module::Module::load(source)?;
                Ok(Self { $($kernel: module.function(stringify!($kernel))?,)* })
            }

            $(
                #[allow(clippy::too_many_arguments, reason = "they are the kernel's")]
                pub(crate) fn $kernel(
                    &self,
                    stream: &mut $crate::cuda::Stream,
                    grid: $crate::cuda::Grid,
                    $($argument: $type),*
                ) -> $crate::Result<()> {
                    let mut arguments = [$((&raw const $argument).cast_mut().cast()),*];
                    // SAFETY: a test compares these arguments with the parameters in the PTX.
                    unsafe { self.$kernel.launch(stream, grid, &mut arguments) }
                }
            )*
        }
    };
}

pub(super) use kernels;
