//! Jobs for `benches/gpu`, which can reach only what is public.

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::card::Card;
use super::memory::Matrix;
use super::network::stack::Stack;
use super::network::{Layout, Pass};
use super::pool::Pool;
use super::transformer::GpuEncoder;
use crate::config::settings::{self, Precision};
use crate::device::Device;
use crate::error::Result;
use crate::math::Packing;
use crate::model::architecture::{Cell, Head, Layer, Recurrent};
use crate::model::{Architecture, Weights};
use crate::transformer::{LayerRunner, TokenizerReading, Transformer};

/// Works once on a batch of random sentences, and waits for the GPU.
pub type GpuJob = Box<dyn FnMut() -> Result<()>>;

fn random(rows: usize, columns: usize) -> Array2<f32> {
    Array2::random_using((rows, columns), StandardNormal, &mut ChaCha8Rng::seed_from_u64(1))
}

/// A BiLSTM's forward pass and, if asked, its backward pass. Its input, of `hidden` values a token,
/// and its output stay on the GPU.
pub fn bilstm_job(lengths: &[usize], hidden: usize, backward: bool) -> Result<GpuJob> {
    let name = "lstm".into();
    let lstm =
        Recurrent { name, level: 0, cell: Cell::Lstm, inputs: hidden, hidden, directions: 2 };
    let [can_follow, can_start, can_end] = [(); 3].map(|()| vec![true]);
    let architecture = Architecture {
        tables: Vec::new(),
        characters: None,
        dense: hidden,
        layers: vec![Layer::Recurrent(lstm)],
        sparse: None,
        head: Head { tags: 1, levels: 1, frozen: true, can_follow, can_start, can_end },
        members: 1,
    };
    let card = Card::of(Device::Cuda)?;
    let layout = Layout::new(&architecture);
    let stack = Stack::new(card, &architecture.layers, &layout)?;
    let packing = Packing::new(lengths.iter().copied());
    let rows = packing.rows();

    let mut lease = Pool::of(card)?.lease_for_long()?;
    let mut queue = lease.begin();
    let weights = layout.upload(&mut queue, Some(&Weights::random(&architecture, 1)))?;
    let gradients = layout.upload(&mut queue, None)?;
    let x = queue.store(&Vec::from_iter(random(rows, hidden)))?;
    let dy = queue.store(&Vec::from_iter(random(rows, 2 * hidden)))?;
    drop(queue);
    Ok(Box::new(move || {
        let queue = &mut lease.begin();
        let pass = Pass::send(queue, weights.slice(), &packing, backward.then_some(1))?;
        let (_, tape) = stack.forward(queue, pass, Matrix::new(x.slice(), rows, hidden))?;
        if backward {
            let dy = Matrix::new(dy.slice(), rows, 2 * hidden);
            stack.backward(queue, pass, &tape, dy, gradients.slice())?;
        }
        queue.finish()
    }))
}

/// The first `layers` of the transformer in `folder` on windows of these lengths, with the copies
/// to and from the GPU. Also gives the relative error of its result beside the CPU's.
pub fn transformer_job(
    folder: &str,
    layers: usize,
    int8: bool,
    lengths: Vec<usize>,
) -> Result<(GpuJob, f32)> {
    let settings = settings::Transformer {
        path: folder.into(),
        first_layer: 1,
        last_layer: layers,
        precision: if int8 { Precision::Int8 } else { Precision::F32 },
        context: false,
    };
    let on_cpu = Transformer::open(&settings, false, TokenizerReading::Intended)?.encoder;
    let on_gpu = GpuEncoder::on(Device::Cuda, &on_cpu)?;
    let embedded = random(lengths.iter().sum(), on_cpu.shape.size);

    let expected = on_cpu.mean_of_layers(embedded.clone(), &lengths)?;
    let difference = on_gpu.mean_of_layers(embedded.clone(), &lengths)? - &expected;
    let norm = |values: &Array2<f32>| values.iter().map(|&x| f64::from(x * x)).sum::<f64>().sqrt();
    let error = (norm(&difference) / norm(&expected)) as f32;
    Ok((Box::new(move || on_gpu.mean_of_layers(embedded.clone(), &lengths).map(drop)), error))
}
