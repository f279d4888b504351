//! A stored tensor: its shape, and its values in one of a few number types.

use std::borrow::Cow;
use std::io::{self, Read};

use bytemuck::Pod;
use half::{bf16, f16};
use safetensors::Dtype;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are stored as they lie in memory");

pub(super) struct Tensor<'a> {
    pub shape: Vec<usize>,
    pub values: Values<'a>,
}

/// A number type that an archive can hold.
pub(crate) trait Element: Pod {
    const DTYPE: Dtype;

    fn wrap(values: Cow<'_, [Self]>) -> Values<'_>;

    /// The values, if they are of this type.
    fn from_values(values: Values<'_>) -> Option<Vec<Self>>;
}

macro_rules! number_types {
    ($($dtype:ident: $type:ty),+) => {
        pub(crate) enum Values<'a> {
            $($dtype(Cow<'a, [$type]>)),+
        }

        impl Values<'_> {
            pub(super) fn dtype(&self) -> Dtype {
                match self {
                    $(Self::$dtype(_) => Dtype::$dtype),+
                }
            }

            pub(super) fn bytes(&self) -> &[u8] {
                match self {
                    $(Self::$dtype(values) => bytemuck::cast_slice(values)),+
                }
            }

            /// As [`read_values`], or `None` for a type that no archive holds.
            pub(super) fn read(
                input: &mut impl Read,
                dtype: Dtype,
                count: usize,
                reserve: usize,
            ) -> io::Result<Option<Self>> {
                Ok(match dtype {
                    $(Dtype::$dtype => Some(Self::$dtype(read_values(input, count, reserve)?.into())),)+
                    _ => None,
                })
            }
        }

        $(impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn wrap(values: Cow<'_, [Self]>) -> Values<'_> {
                Values::$dtype(values)
            }

            fn from_values(values: Values<'_>) -> Option<Vec<Self>> {
                match values {
                    Values::$dtype(values) => Some(values.into_owned()),
                    _ => None,
                }
            }
        })+
    };
}

number_types!(U64: u64, F32: f32, F16: f16, BF16: bf16, I8: i8, U8: u8);

/// Reads `count` values. It allocates room for at most `reserve` before any has arrived, and then
/// doubles that as it fills.
fn read_values<T: Pod>(input: &mut impl Read, count: usize, reserve: usize) -> io::Result<Vec<T>> {
    let mut values = Vec::new();
    while values.len() < count {
        let filled = values.len();
        let more = filled.max(reserve).min(count - filled);
        values.try_reserve_exact(more)?;
        values.resize(filled + more, T::zeroed());
        input.read_exact(bytemuck::cast_slice_mut(&mut values[filled..]))?;
    }
    Ok(values)
}
