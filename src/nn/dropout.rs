//! Dropout.

/// The key of one dropout layer at one training step, from the step's key and the layer's salt.
pub(crate) fn dropout_key(step_key: u64, salt: u64) -> u64 {
    // SplitMix64.
    let x = step_key.wrapping_add(salt.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
