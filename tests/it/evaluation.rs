//! Intervals, comparisons and reports.
