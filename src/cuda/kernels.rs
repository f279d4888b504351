//! The launch function of each kernel in `kernels/`, and the structs that they take. Names and
//! order are those of the `.cu` files, which say what each one means.

use super::launch::{kernels, passed_as_they_are};
use super::memory::{Address, Matrix, Slice};
use super::packing::Packing;

passed_as_they_are! {
    u32, u64, f32, Matrix<'_>, Packing<'_>, Lattices<'_>, Target<'_>, Padding, Activation,
    Lookup<'_>, Rule<'_>, Several<ProductJob<'_>>, Several<Lookup<'_>>,
    Several<LookupGradient<'_>>, Several<Update<'_>>,
}

const JOBS_A_LAUNCH: usize = 6;

/// Jobs of one kind that share a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Several<Job>([Job; JOBS_A_LAUNCH]);

impl<Job: Copy> Several<Job> {
    /// The launches that do all of `jobs`, each with its own part of them.
    pub(super) fn split(jobs: &[Job]) -> impl Iterator<Item = (Self, &[Job])> {
        let parts = jobs.chunks(JOBS_A_LAUNCH);
        parts.map(|part| (Self(std::array::from_fn(|i| part[i % part.len()])), part))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Lattices<'a> {
    pub messages: Address<'a, f64>,
    pub alphas: Address<'a, f64>,
    pub marginals: Address<'a, f32>,
    pub log_z: Address<'a, f64>,
    pub ranks: Address<'a, u32>,
    pub previous: Address<'a, u32>,
    pub is_last: Address<'a, u8>,
    pub sentences: u32,
    pub rows: u32,
    pub tags: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum TargetKind {
    None,
    OnePath,
    ManyPaths,
    Teacher,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Target<'a> {
    pub allowed: Address<'a, bool>,
    pub marginals: Address<'a, f32>,
    pub counts: Address<'a, f32>,
    pub weights: Address<'a, f32>,
    pub kind: TargetKind,
}

kernels! {
    /// The linear-chain CRF.
    struct CrfKernels = "crf.cu";
    fn crf_prepare(
        weights: Slice<f32>, penalties: Option<Slice<f32>>, tags: usize, scores: Slice<f32>,
        factors: Slice<f32>, peaks: Slice<f32>,
    );
    fn crf_forward_backward(
        emissions: Matrix, scores: Slice<f32>, factors: Slice<f32>, peaks: Slice<f32>,
        target: Target, packing: Packing, out: Lattices,
    );
    fn crf_marginals(
        lattices: Lattices, target: Target, scale: f32, d_emissions: Option<Slice<f32>>,
    );
    fn crf_score_gradients(
        lattices: Lattices, scores: Slice<f32>, target: Target, shares: Slice<f64>,
    );
    fn crf_collect(
        lattices: Lattices, target: Target, shares: Slice<f64>, share_count: usize, count: usize,
        scale: f32, d_scores: Option<Slice<f32>>, total: Option<Slice<f64>>,
    );
    fn crf_viterbi(
        emissions: Matrix, scores: Slice<f32>, packing: Packing, back: Slice<u16>,
        paths: Slice<u32>, path_scores: Slice<f64>,
    );
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Padding {
    pub sentences: u32,
    pub positions: u32,
    pub tags: u32,
    pub batch_first: u32,
}

kernels! {
    /// Between padded tensors and the CRF's rows.
    struct PaddedKernels = "padded.cu";
    fn padded_index(
        padding: Padding, mask: Option<Slice<bool>>, given_weights: Option<Slice<f32>>,
        rows: Slice<u32>, offsets: Slice<u32>, lengths: Slice<u32>, weights: Slice<f32>,
    );
    fn padded_gather(
        padding: Padding, rows: Slice<u32>, emissions: Slice<f32>, scores: Slice<f32>,
        gold_tags: Option<Slice<i64>>, gold_allowed: Option<Slice<bool>>, packed: Slice<f32>,
        allowed: Option<Slice<bool>>, weights: Slice<f32>,
    );
    fn padded_scatter(padding: Padding, rows: Slice<u32>, packed: Slice<f32>, padded: Slice<f32>);
    fn padded_scatter_tags(
        padding: Padding, rows: Slice<u32>, packed: Slice<u32>, padded: Slice<i64>,
    );
    fn padded_results(
        sentences: usize, values: Slice<f64>, gold_values: Option<Slice<f64>>, weights: Slice<f32>,
        results: Slice<f64>,
    );
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Lines<'a> {
    pub data: Address<'a, f32>,
    pub across: u64,
    pub along: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct ProductJob<'a> {
    pub left: Lines<'a>,
    pub right: Lines<'a>,
    pub bias: Address<'a, f32>,
    pub result: Matrix<'a>,
    pub terms: u32,
}

kernels! {
    /// Small matrix products.
    struct ProductKernels = "products.cu";
    fn multiply(products: Several<ProductJob>);
    fn add_bias(bias: Slice<f32>, result: Matrix);
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Activation {
    Tanh,
    Relu,
}

kernels! {
    /// The layers that are not recurrent.
    struct LayerKernels = "layers.cu";
    fn add(left: Matrix, right: Matrix, sum: Matrix);
    fn copy(from: Matrix, to: Matrix);
    fn dropout(input: Matrix, output: Matrix, key: u64, threshold: u32, scale: f32);
    fn activation_forward(activation: Activation, input: Matrix, output: Matrix);
    fn activation_backward(
        activation: Activation, output: Matrix, d_output: Matrix, d_input: Matrix,
    );
    fn layer_norm_forward(
        input: Matrix, weight: Slice<f32>, bias: Slice<f32>, epsilon: f32, output: Matrix,
    );
    fn layer_norm_backward(
        input: Matrix, weight: Slice<f32>, epsilon: f32, d_output: Matrix, d_input: Matrix,
        d_weight_terms: Matrix,
    );
    fn unfold(input: Matrix, packing: Packing, width: usize, windows: Matrix);
    fn fold(d_windows: Matrix, packing: Packing, width: usize, d_input: Matrix);
    fn pool_forward(
        input: Matrix, packing: Packing, take_max: u32, forward_columns: usize, output: Matrix,
        chosen: Slice<u32>,
    );
    fn pool_backward(d_output: Matrix, packing: Packing, chosen: Slice<u32>, d_input: Matrix);
}

kernels! {
    /// A recurrent layer of one cell and size, with the loop over time inside the launch.
    struct RecurrentKernels = "recurrent.cu";
    fn recurrent_arrange(weight_hh: Slice<f32>, forward: Slice<f32>, backward: Option<Slice<f32>>);
    fn recurrent_forward(
        weights: Slice<f32>, bias_ih: Slice<f32>, bias_hh: Slice<f32>, packing: Packing,
        gates: Slice<f32>, saved: Option<Slice<f32>>, h_before: Option<Slice<f32>>,
        output: Slice<f32>,
    );
    fn recurrent_backward(
        weights: Slice<f32>, packing: Packing, d_output: Slice<f32>, saved: Slice<f32>,
        h_before: Slice<f32>, gates: Slice<f32>, d_hidden_gates: Slice<f32>,
    );
}

kernels! {
    /// One time step of a recurrent layer of one cell and any size.
    struct StepKernels = "stepwise.cu";
    fn step_forward(
        products: Slice<f32>, bias_ih: Slice<f32>, bias_hh: Slice<f32>, packing: Packing,
        step: usize, hidden: usize, h: Slice<f32>, c: Slice<f32>, gates: Slice<f32>,
        saved: Option<Slice<f32>>, h_before: Option<Slice<f32>>, output: Slice<f32>,
    );
    fn step_backward(
        d_h: Slice<f32>, packing: Packing, step: usize, hidden: usize, d_output: Slice<f32>,
        saved: Slice<f32>, h_before: Slice<f32>, carry: Slice<f32>, d_products: Slice<f32>,
        gates: Slice<f32>, d_hidden_gates: Slice<f32>,
    );
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Lookup<'a> {
    pub table: Address<'a, f32>,
    pub ids: Address<'a, u32>,
    pub output: Matrix<'a>,
    pub size: u32,
    pub slots: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LookupGradient<'a> {
    pub d_output: Matrix<'a>,
    pub starts: Address<'a, u32>,
    pub positions: Address<'a, u32>,
    pub targets: Address<'a, u32>,
    pub sums: Address<'a, f32>,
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
pub(super) struct Update<'a> {
    pub gradient: Address<'a, f32>,
    pub rows: Address<'a, u32>,
    pub offset: u64,
    pub count: u64,
    pub size: u32,
    pub rate: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Rule<'a> {
    pub m: Address<'a, f32>,
    pub v: Address<'a, f32>,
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
        first: Slice<f32>, first_count: u64, second: Slice<f32>, second_count: u64,
        squares: Slice<f64>,
    );
    fn update(
        updates: Several<Update>, rule: Rule, squares: Slice<f64>, square_count: usize,
        weights: Slice<f32>,
    );
}

kernels! {
    /// A transformer's layers, for one size of head and one activation.
    struct TransformerKernels = "transformer.cu";
    fn quantize_rows(
        input: Matrix, input_scales: Option<Slice<f32>>, pitch: usize, values: Slice<i8>,
        scales: Slice<f32>,
    );
    fn dequantize(
        sums: Slice<i32>, pitch: usize, row_scales: Slice<f32>, weight_scales: Slice<f32>,
        bias: Slice<f32>, activates: u32, output: Matrix,
    );
    fn activate(values: Matrix);
    fn attend(projected: Matrix, tiles: Slice<[u32; 3]>, output: Matrix);
    fn add_and_normalize(
        x: Matrix, update: Matrix, weight: Slice<f32>, bias: Slice<f32>, epsilon: f32, share: f32,
        mean: Matrix,
    );
}
