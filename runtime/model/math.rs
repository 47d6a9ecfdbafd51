//! Arithmetic that both in-process networks need, written so that it vectorises. It is inlined into
//! callers that are compiled for the processor's widest vectors.

/// Keeps results out of the subnormal range, where arithmetic is many times slower.
const LEAST_EXPONENT: f32 = -40.0;

#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let largest = values.iter().copied().fold(f32::MIN, f32::max);
    for x in &mut *values {
        *x = exp(*x - largest);
    }
    let share = values.iter().sum::<f32>().recip();
    for x in values {
        *x *= share;
    }
}

/// For `x` up to 0, by a series on a 32nd of it, squared five times.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let y = x.max(LEAST_EXPONENT) / -32.0;
    let root = 1.0 + y * (1.0 + y * (1.0 / 2.0 + y * (1.0 / 6.0 + y * (1.0 / 24.0 + y * (1.0 / 120.0)))));
    root.powi(32).recip()
}
