//! Q4_K matrix products for AVX2, where nearly all of a turn's time goes. candle's own keep a second,
//! larger copy of each matrix and widen every product. Here eight rows are interleaved in place of the
//! original, and a group of 32 products is summed in 16 bits, which 4-bit weights cannot overflow.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use half::f16;
use rayon::prelude::*;

/// A block of this many weights has eight groups, each with a 6-bit scale and offset.
const BLOCK: usize = 256;
const ROWS: usize = 8;
/// Tokens that share one pass over the weights. More would not fit the registers.
const TOKENS: usize = 4;
const ROWS_PER_TASK: usize = 64;

/// A block as GGUF stores it. Each quarter's bytes hold one group in their low halves and the next in their high.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    scale: [u8; 2],
    offset: [u8; 2],
    groups: [u8; 12],
    weights: [[[u8; 4]; 8]; 4],
}

/// The same block of eight rows, a row to each 32-bit lane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tile {
    scale: __m256,
    offset: __m256,
    /// For each quarter, each row's pair of groups.
    scales: [__m128i; 4],
    offsets: [__m128i; 4],
    weights: [[__m256i; 8]; 4],
}

/// A block of one token's input, in 8 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Input {
    values: [[i32; 8]; 8],
    /// Each quarter's two groups' sums, in 16 bits each.
    sums: [i32; 4],
    scale: f32,
}

/// Exists only on a processor with AVX2 and FMA.
pub struct Tiles {
    tiles: Vec<Tile>,
    columns: usize,
}

impl Tiles {
    fn suit(rows: usize, columns: usize) -> bool {
        rows.is_multiple_of(ROWS_PER_TASK)
            && columns.is_multiple_of(BLOCK)
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
    }

    /// From a Q4_K matrix's bytes, if its shape and this processor suit.
    pub fn new(bytes: &[u8], columns: usize) -> Option<Self> {
        let (blocks, per_row): (&[Block], _) = (bytemuck::try_cast_slice(bytes).ok()?, columns / BLOCK);
        Self::suit(blocks.len().checked_div(per_row)?, columns).then(|| {
            let mut tiles = Vec::with_capacity(blocks.len() / ROWS);
            for rows in blocks.chunks_exact(ROWS * per_row) {
                tiles.extend((0..per_row).map(|at| Tile::of(std::array::from_fn(|row| &rows[row * per_row + at]))));
            }
            Self { tiles, columns }
        })
    }

    /// `input` and the result have a row for each token.
    #[expect(unsafe_code, reason = "calling code that is compiled for AVX2 cannot be safe")]
    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let (per_row, tokens) = (self.columns / BLOCK, input.len() / self.columns);
        let rows = self.tiles.len() / per_row * ROWS;
        // SAFETY: `new` has seen that the processor has AVX2 and FMA.
        let inputs = unsafe { quantise(input) };
        let mut output = vec![0.0; tokens * rows];
        let mut tasks: Vec<Vec<&mut [f32]>> = (0..rows / ROWS_PER_TASK).map(|_| Vec::with_capacity(tokens)).collect();
        for token in output.chunks_exact_mut(rows) {
            tasks.iter_mut().zip(token.chunks_exact_mut(ROWS_PER_TASK)).for_each(|(task, part)| task.push(part));
        }
        tasks.par_iter_mut().zip(self.tiles.par_chunks_exact(ROWS_PER_TASK / ROWS * per_row)).for_each(
            |(outputs, tiles)| {
                // SAFETY: as above.
                unsafe { multiply(tiles, &inputs, outputs) }
            },
        );
        output
    }
}

impl Tile {
    fn of(blocks: [&Block; ROWS]) -> Self {
        let factors = |pick: fn(&Block) -> [u8; 2]| cast(blocks.map(|block| f16::from_le_bytes(pick(block)).to_f32()));
        let (mut scales, mut offsets) = ([[[0_u8; 2]; ROWS]; 4], [[[0_u8; 2]; ROWS]; 4]);
        let mut weights = [[[[0_u8; 4]; ROWS]; 8]; 4];
        for (row, block) in blocks.iter().enumerate() {
            let packed = &block.groups;
            for group in 0..4 {
                let (early, late, side) = (group / 2, group / 2 + 2, group % 2);
                scales[early][row][side] = packed[group] & 63;
                offsets[early][row][side] = packed[group + 4] & 63;
                scales[late][row][side] = (packed[group + 8] & 15) | (packed[group] >> 6 << 4);
                offsets[late][row][side] = (packed[group + 8] >> 4) | (packed[group + 4] >> 6 << 4);
            }
            for (lanes, four) in weights.as_flattened_mut().iter_mut().zip(block.weights.as_flattened()) {
                lanes[row] = *four;
            }
        }
        let (scale, offset) = (factors(|block| block.scale), factors(|block| block.offset));
        Self { scale, offset, scales: cast(scales), offsets: cast(offsets), weights: cast(weights) }
    }
}

#[target_feature(enable = "avx2,fma")]
fn quantise(input: &[f32]) -> Vec<Input> {
    /// Adding this leaves the nearest integer in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let mut inputs = Vec::with_capacity(input.len() / BLOCK);
    for block in input.as_chunks::<BLOCK>().0 {
        let largest = f32::from_bits(block.iter().fold(0, |largest, x| x.abs().to_bits().max(largest)));
        let scale = largest.max(1e-20) / 127.0;
        let (mut values, mut sums) = ([0_i8; BLOCK], [0_i16; 8]);
        for (value, x) in values.iter_mut().zip(block) {
            *value = (x * scale.recip() + ROUNDER).to_bits() as i8;
        }
        for (sum, group) in sums.iter_mut().zip(values.as_chunks::<32>().0) {
            *sum = group.iter().map(|&value| i16::from(value)).sum();
        }
        inputs.push(Input { values: cast(values), sums: cast(sums), scale });
    }
    inputs
}

#[target_feature(enable = "avx2,fma")]
fn multiply(tiles: &[Tile], inputs: &[Input], outputs: &mut [&mut [f32]]) {
    let per_row = inputs.len() / outputs.len();
    for (tiles, row) in tiles.chunks_exact(per_row).zip((0..).step_by(ROWS)) {
        for (inputs, outputs) in inputs.chunks(TOKENS * per_row).zip(outputs.chunks_mut(TOKENS)) {
            let sums: &[__m256] = match outputs.len() {
                1 => &dot::<1>(tiles, inputs),
                2 => &dot::<2>(tiles, inputs),
                3 => &dot::<3>(tiles, inputs),
                _ => &dot::<TOKENS>(tiles, inputs),
            };
            for (output, &sum) in outputs.iter_mut().zip(sums) {
                output[row..row + ROWS].copy_from_slice(&cast::<_, [f32; ROWS]>(sum));
            }
        }
    }
}

/// Eight rows times `N` tokens.
#[target_feature(enable = "avx2,fma")]
fn dot<const N: usize>(tiles: &[Tile], inputs: &[Input]) -> [__m256; N] {
    let (nibble, zero) = (_mm256_set1_epi8(15), _mm256_setzero_si256());
    // Unrolled, the loop over these would run out of registers.
    let steps = std::hint::black_box(8_usize).min(8);
    let mut sums = [_mm256_setzero_ps(); N];
    for (at, tile) in tiles.iter().enumerate() {
        let inputs: [&Input; N] = std::array::from_fn(|token| &inputs[token * tiles.len() + at]);
        let mut scaled = [zero; N];
        for quarter in 0..4 {
            let (mut low, mut high) = ([zero; N], [zero; N]);
            for step in 0..steps {
                let both = tile.weights[quarter][step];
                // The processor's own fetching stops at the edge of each page.
                _mm_prefetch::<_MM_HINT_T0>(
                    std::ptr::from_ref(&tile.weights[quarter][step]).wrapping_byte_add(2 * size_of::<Tile>()).cast(),
                );
                let (first, second) =
                    (_mm256_and_si256(both, nibble), _mm256_and_si256(_mm256_srli_epi16::<4>(both), nibble));
                for token in 0..N {
                    let values = &inputs[token].values;
                    let (a, b) = (
                        _mm256_set1_epi32(values[2 * quarter][step]),
                        _mm256_set1_epi32(values[2 * quarter + 1][step]),
                    );
                    low[token] = _mm256_add_epi16(low[token], _mm256_maddubs_epi16(first, a));
                    high[token] = _mm256_add_epi16(high[token], _mm256_maddubs_epi16(second, b));
                }
            }
            let pairs = _mm256_cvtepu8_epi16(tile.scales[quarter]);
            let first = _mm256_blend_epi16::<0xaa>(pairs, _mm256_slli_epi32::<16>(pairs));
            let second = _mm256_blend_epi16::<0x55>(pairs, _mm256_srli_epi32::<16>(pairs));
            for token in 0..N {
                let both =
                    _mm256_add_epi32(_mm256_madd_epi16(low[token], first), _mm256_madd_epi16(high[token], second));
                scaled[token] = _mm256_add_epi32(scaled[token], both);
            }
        }
        for token in 0..N {
            let mut shifted = zero;
            for quarter in 0..4 {
                let sums = _mm256_set1_epi32(inputs[token].sums[quarter]);
                shifted =
                    _mm256_add_epi32(shifted, _mm256_madd_epi16(_mm256_cvtepu8_epi16(tile.offsets[quarter]), sums));
            }
            let shifted = _mm256_mul_ps(_mm256_cvtepi32_ps(shifted), tile.offset);
            let block = _mm256_fmsub_ps(_mm256_cvtepi32_ps(scaled[token]), tile.scale, shifted);
            sums[token] = _mm256_fmadd_ps(block, _mm256_set1_ps(inputs[token].scale), sums[token]);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::{GgmlDType, QTensor};
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn products_agree_with_the_dequantised_matrix() {
        let (rows, columns) = (128, 512);
        let wave = |count: usize, step: f32| {
            Vec::from_iter((0..count).map(|at| (at as f32 * step).sin() * (1 + at % 7) as f32))
        };
        let weights = Tensor::from_vec(wave(rows * columns, 0.37), (rows, columns), &Device::Cpu).unwrap();
        let weights = QTensor::quantize(&weights, GgmlDType::Q4K).unwrap();
        let tiles = Tiles::new(&weights.data().unwrap(), columns).expect("a processor with AVX2");
        let exact = weights.dequantize(&Device::Cpu).unwrap().to_vec2::<f32>().unwrap();
        // The last fills every 16-bit sum as far as it can be filled.
        for input in (1..=7).map(|tokens| wave(tokens * columns, 1.13)).chain([vec![-3.0; columns]]) {
            let dot = |token: &[f32], row: &[f32]| token.iter().zip(row).map(|(a, b)| a * b).sum::<f32>();
            let expected = input.chunks(columns).flat_map(|token| exact.iter().map(move |row| dot(token, row)));
            let found = tiles.apply(&input);
            assert_eq!(found.len(), input.len() / columns * rows);
            expected
                .zip(found)
                .for_each(|(expected, found)| assert!((expected - found).abs() < 4.0, "{expected} {found}"));
        }
    }
}
