//! Work for `cargo bench`: the processor's limit, and our products to compare with it.

use std::hint::black_box;

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::int8::Int8Kernel;
use super::limit::{LIMIT_OPERATIONS, bf16_loop, f32_loop};
use super::{GradientProduct, Isa, Packed, PackedInt8, QuantizedRows, Start, has_bf16, simd};

/// Arithmetic of a known amount.
pub struct Arithmetic {
    /// The number type, and then the instructions or the shape.
    pub name: String,
    /// In one run. A multiply-add counts as two.
    pub operations: u64,
    /// Runs it once.
    pub run: Box<dyn FnMut() + Send>,
}

/// Multiply-adds in registers alone, on every thread, with the instructions in use.
pub fn limits() -> Vec<Arithmetic> {
    let operations = (LIMIT_OPERATIONS * rayon::current_num_threads()) as u64;
    let kernel = Int8Kernel::current();
    let mut limits = vec![
        Arithmetic {
            name: format!("f32/{}", Isa::current().name()),
            operations,
            run: Box::new(|| drop(rayon::broadcast(|_| simd!(f32_loop())))),
        },
        Arithmetic {
            name: format!("int8/{}", kernel.name()),
            operations,
            run: Box::new(move || drop(rayon::broadcast(|_| kernel.run_limit_loop()))),
        },
    ];
    if has_bf16() {
        let run = Box::new(|| drop(rayon::broadcast(|_| bf16_loop())));
        limits.push(Arithmetic { name: "bf16/avx512".into(), operations, run });
    }
    limits
}

/// A linear layer on all threads: in `f32`, in int8 with the rounding of its input, and the
/// gradient of its weights.
pub fn products(rows: usize, inputs: usize, outputs: usize) -> [Arithmetic; 3] {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let x = Array2::<f32>::random_using((rows, inputs), StandardNormal, &mut rng);
    let dy = Array2::<f32>::random_using((rows, outputs), StandardNormal, &mut rng);
    let weights = Array2::<f32>::random_using((outputs, inputs), StandardNormal, &mut rng);

    let in_f32 = {
        let x = x.clone();
        let mut y = dy.clone();
        let mut packed = Packed::default();
        packed.pack(weights.t());
        move || packed.par_multiply(x.view(), black_box(y.view_mut()), Start::Zero)
    };
    let in_int8 = {
        let x = x.clone();
        let mut y = dy.clone();
        let packed = PackedInt8::quantize(weights.view());
        let mut quantized = QuantizedRows::default();
        move || {
            quantized.quantize(x.view());
            packed.par_multiply(&quantized, black_box(y.view_mut()), Start::Zero);
        }
    };
    let mut d_weights = weights;
    let mut d_bias = vec![0.0; outputs];
    let mut product = GradientProduct::default();
    let gradient = move || {
        product.multiply(dy.view(), x.view(), black_box(d_weights.view_mut()), &mut d_bias);
    };

    let named = |kind: &str, run| Arithmetic {
        name: format!("{kind}/{rows}x{inputs}x{outputs}"),
        operations: 2 * (rows * inputs * outputs) as u64,
        run,
    };
    [
        named("f32", Box::new(in_f32)),
        named("int8", Box::new(in_int8)),
        named("gradient", Box::new(gradient)),
    ]
}
