//! The launch function of each kernel in `kernels/`, and the structs that they take. Names and
//! order are those of the `.cu` files, which say what each one means.

use super::launch::kernels;
use super::{Matrix, Ptr};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Packing {
    pub offsets: Ptr<u32>,
    pub lengths: Ptr<u32>,
    pub sentences: u32,
    pub steps: u32,
}

const JOBS_A_LAUNCH: usize = 6;

/// Jobs of one kind that share a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Several<Job>([Job; JOBS_A_LAUNCH]);

impl<Job: Copy> Several<Job> {
    /// The launches that do all of `jobs`, each with its own part of them.
    pub(crate) fn split(jobs: &[Job]) -> impl Iterator<Item = (Self, &[Job])> {
        let parts = jobs.chunks(JOBS_A_LAUNCH);
        parts.map(|part| (Self(std::array::from_fn(|i| part[i % part.len()])), part))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Lattices {
    pub messages: Ptr<f64>,
    pub alphas: Ptr<f64>,
    pub marginals: Ptr<f32>,
    pub log_z: Ptr<f64>,
    pub ranks: Ptr<u32>,
    pub previous: Ptr<u32>,
    pub is_last: Ptr<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Gold {
    None,
    OnePath,
    ManyPaths,
}

kernels! {
    /// The linear-chain CRF.
    struct CrfKernels = "crf.cu";
    fn crf_prepare(
        weights: Ptr<f32>, penalties: Ptr<f32>, tags: u32, scores: Ptr<f32>, factors: Ptr<f32>,
        peaks: Ptr<f32>,
    );
    fn crf_scan(
        emissions: Matrix, scores: Ptr<f32>, factors: Ptr<f32>, peaks: Ptr<f32>, allowed: Ptr<bool>,
        gold: Gold, packing: Packing, out: Lattices,
    );
    fn crf_marginals(
        lattices: Lattices, allowed: Ptr<bool>, gold: Gold, sentences: u32, rows: u32, tags: u32,
        scale: f32, d_emissions: Ptr<f32>,
    );
    fn crf_score_gradients(
        lattices: Lattices, scores: Ptr<f32>, gold: Gold, rows: u32, tags: u32, shares: Ptr<f64>,
    );
    fn crf_collect(
        shares: Ptr<f64>, share_count: u32, count: u32, scale: f32, d_scores: Ptr<f32>,
        log_z: Ptr<f64>, sentences: u32, total: Ptr<f64>,
    );
    fn crf_viterbi(
        emissions: Matrix, scores: Ptr<f32>, packing: Packing, back: Ptr<u16>, paths: Ptr<u32>,
        path_scores: Ptr<f64>,
    );
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Lines {
    pub data: Ptr<f32>,
    pub across: u64,
    pub along: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Product {
    pub left: Lines,
    pub right: Lines,
    pub bias: Ptr<f32>,
    pub result: Matrix,
    pub terms: u64,
}

kernels! {
    /// Small matrix products.
    struct ProductKernels = "products.cu";
    fn multiply(products: Several<Product>);
    fn add_bias(bias: Ptr<f32>, result: Matrix);
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Activation {
    Tanh,
    Relu,
}

kernels! {
    /// The layers that are not recurrent.
    struct LayerKernels = "layers.cu";
    fn dropout(input: Ptr<f32>, output: Ptr<f32>, count: u64, key: u64, threshold: u32, scale: f32);
    fn activation_forward(activation: Activation, input: Ptr<f32>, output: Ptr<f32>, count: u64);
    fn activation_backward(
        activation: Activation, output: Ptr<f32>, gradient: Ptr<f32>, count: u64,
    );
    fn unfold(input: Matrix, packing: Packing, width: u32, windows: Matrix);
    fn fold(d_windows: Matrix, packing: Packing, width: u32, d_input: Matrix);
    fn pool_forward(
        input: Matrix, packing: Packing, take_max: u32, forward_columns: u32, output: Matrix,
        chosen: Ptr<u32>,
    );
    fn pool_backward(d_output: Matrix, packing: Packing, chosen: Ptr<u32>, d_input: Matrix);
}

kernels! {
    /// A recurrent layer of one cell and size, with the loop over time inside the launch.
    struct RecurrentKernels = "recurrent.cu";
    fn recurrent_arrange(weight_hh: Ptr<f32>, forward: Ptr<f32>, backward: Ptr<f32>);
    fn recurrent_forward(
        weights: Ptr<f32>, bias_ih: Ptr<f32>, bias_hh: Ptr<f32>, packing: Packing, gates: Ptr<f32>,
        saved: Ptr<f32>, h_before: Ptr<f32>, output: Ptr<f32>,
    );
    fn recurrent_backward(
        weights: Ptr<f32>, packing: Packing, d_output: Ptr<f32>, saved: Ptr<f32>,
        h_before: Ptr<f32>, gates: Ptr<f32>, d_hidden_gates: Ptr<f32>,
    );
}

kernels! {
    /// One time step of a recurrent layer of one cell and any size.
    struct StepKernels = "stepwise.cu";
    fn step_forward(
        products: Ptr<f32>, bias_ih: Ptr<f32>, bias_hh: Ptr<f32>, packing: Packing, step: u32,
        hidden: u32, h: Ptr<f32>, c: Ptr<f32>, gates: Ptr<f32>, saved: Ptr<f32>, h_before: Ptr<f32>,
        output: Ptr<f32>,
    );
    fn step_backward(
        d_h: Ptr<f32>, packing: Packing, step: u32, hidden: u32, d_output: Ptr<f32>,
        saved: Ptr<f32>, h_before: Ptr<f32>, carry: Ptr<f32>, d_products: Ptr<f32>, gates: Ptr<f32>,
        d_hidden_gates: Ptr<f32>,
    );
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Lookup {
    pub table: Ptr<f32>,
    pub ids: Ptr<u32>,
    pub output: Matrix,
    pub size: u32,
    pub slots: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct LookupGradient {
    pub d_output: Matrix,
    pub starts: Ptr<u32>,
    pub positions: Ptr<u32>,
    pub targets: Ptr<u32>,
    pub sums: Ptr<f32>,
    pub groups: u32,
    pub size: u32,
    pub slots: u32,
    pub slot_stride: u32,
}

kernels! {
    /// Embedding tables.
    struct TableKernels = "tables.cu";
    fn look_up(lookups: Several<Lookup>);
    fn add_rows(job: Lookup);
    fn sum_groups(gradients: Several<LookupGradient>);
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Update {
    pub gradient: Ptr<f32>,
    pub rows: Ptr<u32>,
    pub offset: u64,
    pub count: u64,
    pub size: u32,
    pub rate: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Rule {
    pub m: Ptr<f32>,
    pub v: Ptr<f32>,
    pub clip: f32,
    pub decay: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    pub correction1: f32,
    pub correction2: f32,
}

kernels! {
    /// Clipping and the update rules.
    struct OptimizerKernels = "optimizer.cu";
    fn sum_squares(
        first: Ptr<f32>, first_count: u64, second: Ptr<f32>, second_count: u64, squares: Ptr<f64>,
    );
    fn update(
        updates: Several<Update>, rule: Rule, squares: Ptr<f64>, square_count: u32,
        weights: Ptr<f32>,
    );
}
