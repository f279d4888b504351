//! The stand-in driver must catch faults that are planted in a real kernel.

use super::{is_stand_in, skip};
use crate::Result;
use crate::cuda::kernels::ProductKernels;
use crate::cuda::{Product, Stream, product};

/// The sum of 300 rows of 8 ones, by a kernel in which `right` has become `wrong`.
fn sums_with(right: &str, wrong: &str) -> Result<Vec<f32>> {
    assert_eq!(ProductKernels::SOURCE.matches(right).count(), 1, "{right}");
    let kernels = ProductKernels::from_source(&ProductKernels::SOURCE.replace(right, wrong))?;
    let mut stream = Stream::new()?;
    let (ones, sums) = (stream.matrix(300, 8)?, stream.scratch(8)?);
    stream.upload(ones.data, &[1.0; 300 * 8])?;
    // Twice, as the order of the threads flips from one launch to the next.
    let mut results = Vec::new();
    for _ in 0..2 {
        product::launch(&kernels, &mut stream, &[Product::sum_of_rows(ones, sums).job()])?;
        results.extend(stream.download(sums, 8)?);
    }
    Ok(results)
}

#[test]
fn the_stand_in_catches_them() {
    if !is_stand_in() {
        skip("it needs the stand-in driver; .ci/cuda runs it");
        return;
    }
    let barrier = "__syncthreads();  // The terms are in.";
    assert_eq!(sums_with(barrier, barrier).unwrap(), [300.0; 16]);
    assert!(sums_with(barrier, "").unwrap().iter().any(|sum| sum.is_nan()));

    let fault = |right, wrong| sums_with(right, wrong).unwrap_err().to_string();
    assert!(fault("line(i) < lines", "line(i) <= lines").contains("out of bounds"));
    assert!(fault("left + DEPTH * PITCH", "left + (DEPTH + 1) * PITCH").contains("out of bounds"));
    assert!(fault(barrier, "if (threadIdx.x) __syncthreads();").contains("part of a block"));
}
