//! Using a card leaves the thread's current context as it was.

use cudarc::driver::result::ctx;

use crate::cuda::card::Card;
use crate::cuda::engine::GpuEngine;
use crate::cuda::network::GpuNetwork;
use crate::device::Device;
use crate::model::Weights;
use crate::model::architecture::Cell;
use crate::model::engine::{Engine, Optimizer, Rule, State};
use crate::model::samples::{batch, one_layer};

/// Loads, runs and drops a network and an engine, and calls `check` after each of these.
fn use_device(device: Device, check: impl Fn()) -> f64 {
    let architecture = one_layer(Cell::Lstm, 6, 2);
    let weights = Weights::random(&architecture, 1);
    let batch = batch(&architecture, &[3, 2], false, 1);
    let network = GpuNetwork::on(device, &architecture, &weights).unwrap();
    check();
    network.emissions(&batch).unwrap();
    check();
    drop(network);
    check();

    let optimizer = Optimizer { rule: Rule::ADAM, clip: 1.0, decay: 0.0 };
    let state = State { weights, moments: Vec::new() };
    let mut engine = GpuEngine::on(device, &architecture, optimizer, state).unwrap();
    let loss = engine.loss(&batch).unwrap();
    check();
    drop(engine);
    check();
    loss
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_thread_with_no_context_is_left_with_none() {
    use_device(Device::Cuda, || assert_eq!(ctx::get_current().unwrap(), None));
}

/// The second card is an sm_70, so it also takes CUDA 12's libraries beside the first one's 13.
#[test]
#[ignore = "needs .ci/cuda"]
fn each_stand_in_card_works_while_the_other_is_current() {
    let mut losses = Vec::new();
    for (callers, ours) in [(0, 1), (1, 0)] {
        let callers = &Card::of(Device::CudaIndex(callers)).unwrap().context;
        // As `torch.cuda.set_device` does.
        callers.bind_to_thread().unwrap();
        let check = || assert_eq!(ctx::get_current().unwrap(), Some(callers.cu_ctx()));
        losses.push(use_device(Device::CudaIndex(ours), check));
    }
    assert!(losses[0] > 0.0 && losses[0] == losses[1]);
}
