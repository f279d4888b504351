//! The stand-in driver must catch faults that are planted in a real kernel.

use super::{card, lease};
use crate::cuda::kernels::ProductKernels;
use crate::cuda::product::{Product, multiply_small};
use crate::error::Result;

/// The sum of 300 rows of 8 ones, by a kernel in which `right` has become `wrong`.
fn sums_with(right: &str, wrong: &str) -> Result<Vec<f32>> {
    assert_eq!(ProductKernels::SOURCE.matches(right).count(), 1, "{right}");
    let kernels =
        ProductKernels::from_source(card(), &ProductKernels::SOURCE.replace(right, wrong))?;
    let mut lease = lease();
    let mut queue = lease.begin();
    let ones = queue.matrix(300, 8)?;
    let sums = queue.scratch(8)?;
    queue.upload(ones.values(), &[1.0; 300 * 8])?;
    // Twice, as the order of the threads flips from one launch to the next.
    let mut results = Vec::new();
    for _ in 0..2 {
        multiply_small(&kernels, &mut queue, &[Product::sum_of_rows(ones, sums).job()])?;
        results.extend(queue.download(sums)?);
    }
    Ok(results)
}

#[test]
#[ignore = "needs .ci/cuda"]
fn they_are_caught() {
    let barrier = "__syncthreads();  // The terms are in.";
    assert_eq!(sums_with(barrier, barrier).unwrap(), [300.0; 16]);
    assert!(sums_with(barrier, "").unwrap().iter().any(|sum| sum.is_nan()));

    let fault = |right, wrong| sums_with(right, wrong).unwrap_err().to_string();
    assert!(fault("line(i) < lines", "line(i) <= lines").contains("out of bounds"));
    assert!(fault("left + DEPTH * PITCH", "left + (DEPTH + 1) * PITCH").contains("out of bounds"));
    assert!(fault(barrier, "if (threadIdx.x) __syncthreads();").contains("part of a block"));
}
