//! Parity as Hadoop computes it. Every shard is a weighted sum of the data shards, byte by byte, in GF(256).

use bytes::Bytes;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

use super::Striping;

/// x^8 + x^4 + x^3 + x^2 + 1, without its highest term.
const POLYNOMIAL: u8 = 0x1d;

impl Striping {
    pub(super) fn has_known_codec(&self) -> bool {
        self.codec == "rs" || self.codec == "xor" && self.parity_shards == 1
    }

    /// What the data shard `column` is multiplied by in shard `index`. Reed-Solomon has a Cauchy matrix.
    pub(super) fn weight(&self, index: usize, column: usize) -> u8 {
        match self.codec.as_str() {
            _ if index < self.data_shards => (index == column).into(),
            "xor" => 1,
            _ => inverse((index ^ column) as u8),
        }
    }

    /// A stripe's data cells, from the cells of any `data_shards` shards. A rebuilt cell may end in extra zeros.
    pub(super) fn rebuild(&self, known: &[(usize, Bytes)]) -> Vec<Bytes> {
        let weights = |index| (0..self.data_shards).map(|column| self.weight(index, column)).collect();
        let solution = invert(known.iter().map(|&(index, _)| weights(index)).collect());
        let cell = |(column, factors): (usize, Vec<u8>)| {
            if let Some((_, cell)) = known.iter().find(|(index, _)| *index == column) {
                return cell.clone();
            }
            let mut sum = Vec::new();
            known.iter().zip(factors).for_each(|((_, cell), factor)| add_multiple(&mut sum, 0, factor, cell));
            sum.into()
        };
        solution.into_iter().enumerate().map(cell).collect()
    }
}

/// Adds `factor` times `bytes` at `offset` of `sum`, which grows with zeros as needed.
pub fn add_multiple(sum: &mut Vec<u8>, offset: usize, factor: u8, bytes: &[u8]) {
    sum.resize(sum.len().max(offset + bytes.len()), 0);
    // Multiplying is linear, so a byte's product is the sum of those of its two halves.
    let halves = [0, 4].map(|shift| std::array::from_fn(|half| multiply(factor, (half as u8) << shift)));
    let sum = &mut sum[offset..offset + bytes.len()];
    dispatch!(Level::new(), simd => add_products(simd, sum, &halves, bytes));
}

/// One shuffle looks up sixteen products or more, with SSSE3, AVX2, AVX-512 or NEON.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sum: &mut [u8], [low, high]: &[[u8; 16]; 2], bytes: &[u8]) {
    let (low_table, high_table) = (u8x16::from_slice(simd, low), u8x16::from_slice(simd, high));
    let (low_table, high_table) = (u8x64::block_splat(low_table), u8x64::block_splat(high_table));
    let ((sums, last_sums), (vectors, last_bytes)) = (sum.as_chunks_mut::<64>(), bytes.as_chunks::<64>());
    for (sum, vector) in sums.iter_mut().zip(vectors) {
        let vector = u8x64::from_slice(simd, vector);
        let products =
            low_table.swizzle_dyn_within_blocks(vector & 15) ^ high_table.swizzle_dyn_within_blocks(vector >> 4);
        (u8x64::from_slice(simd, sum) ^ products).store_slice(sum);
    }
    for (sum, &byte) in last_sums.iter_mut().zip(last_bytes) {
        *sum ^= low[usize::from(byte & 15)] ^ high[usize::from(byte >> 4)];
    }
}

fn multiply(left: u8, right: u8) -> u8 {
    let double = |value: u8| (value << 1) ^ ((value >> 7) * POLYNOMIAL);
    (0..8).rev().fold(0, |product, bit| double(product) ^ (((right >> bit) & 1) * left))
}

fn inverse(value: u8) -> u8 {
    (1..=u8::MAX).find(|&other| multiply(value, other) == 1).expect("only zero has no inverse")
}

/// Inverts a matrix by Gauss-Jordan elimination.
fn invert(mut rows: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let size = rows.len();
    for (index, row) in rows.iter_mut().enumerate() {
        row.extend((0..size).map(|column| u8::from(column == index)));
    }
    for column in 0..size {
        let found = (column..size).find(|&row| rows[row][column] != 0).expect("different shards are independent");
        rows.swap(column, found);
        let scale = inverse(rows[column][column]);
        let pivot: Vec<u8> = rows[column].iter().map(|&value| multiply(value, scale)).collect();
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut().zip(&pivot).for_each(|(value, &other)| *value ^= multiply(factor, other));
        }
        rows[column] = pivot;
    }
    rows.into_iter().map(|mut row| row.split_off(size)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_multiply_as_single_bytes_do() {
        let bytes: Vec<u8> = (0..=u8::MAX).chain(0..77).collect();
        for factor in 0..=u8::MAX {
            let mut sum = vec![5; 200];
            add_multiple(&mut sum, 3, factor, &bytes);
            let expected =
                bytes.iter().enumerate().map(|(at, &byte)| multiply(factor, byte) ^ if at < 197 { 5 } else { 0 });
            assert_eq!(sum[3..], Vec::from_iter(expected), "{factor}");
        }
    }

    #[test]
    fn any_shards_that_are_enough_give_the_data_back() {
        for policy in ["RS-3-2-1k", "RS-6-3-1k", "RS-1-1-1k", "XOR-2-1-1k"] {
            let striping = Striping::of_policy(policy).unwrap();
            // As at the end of a file, the later cells are short or empty.
            let data: Vec<Vec<u8>> = (0..striping.data_shards)
                .map(|column| (0..20_usize.saturating_sub(7 * column)).map(|at| (at * 37 + column) as u8).collect())
                .collect();
            let shard = |index| {
                let mut sum = Vec::new();
                for (column, cell) in data.iter().enumerate() {
                    add_multiple(&mut sum, 0, striping.weight(index, column), cell);
                }
                (index, Bytes::from(sum))
            };
            let shards: Vec<_> = (0..striping.shards()).map(shard).collect();
            for choice in (0_u32..1 << shards.len()).filter(|choice| choice.count_ones() as usize == data.len()) {
                let known: Vec<_> = shards.iter().filter(|(index, _)| (choice >> index) & 1 == 1).cloned().collect();
                for (rebuilt, cell) in striping.rebuild(&known).iter().zip(&data) {
                    assert_eq!(rebuilt[..cell.len()], cell[..], "{policy} from {choice:b}");
                }
            }
        }
    }
}
