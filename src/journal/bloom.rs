//! A split-block Bloom filter over hashes. It is ours because its bits are part of the stored format.

use serde::{Deserialize, Serialize};

/// 16 bits for each entry give about one false yes in a thousand.
const ENTRIES_PER_BLOCK: usize = 32;

/// One cache line.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(64))]
struct Block([u64; 8]);

#[derive(Serialize, Deserialize)]
pub struct Bloom(Vec<Block>);

/// What to look for. Worked out once, it leaves so little to do for each filter that the processor
/// fetches from many of them at a time.
pub struct Probe {
    hash: u64,
    bits: [u64; 8],
}

impl Probe {
    pub fn new(hash: u64) -> Self {
        Self { hash, bits: bits(hash) }
    }
}

impl Bloom {
    pub fn of(hashes: impl ExactSizeIterator<Item = u64>) -> Self {
        let mut bloom = Self(vec![Block::default(); hashes.len() / ENTRIES_PER_BLOCK + 1]);
        for hash in hashes {
            let block = bloom.block_of(hash);
            bloom.0[block].0.iter_mut().zip(bits(hash)).for_each(|(word, bit)| *word |= bit);
        }
        bloom
    }

    #[inline]
    pub fn may_hold(&self, Probe { hash, bits }: &Probe) -> bool {
        let missing =
            |block: &Block| block.0.iter().zip(bits).fold(0, |missing, (word, bit)| missing | bit & !word);
        self.0.get(self.block_of(*hash)).is_some_and(|block| missing(block) == 0)
    }

    fn block_of(&self, hash: u64) -> usize {
        (((hash >> 32) * self.0.len() as u64) >> 32) as usize
    }
}

/// One bit for each word of a block.
fn bits(hash: u64) -> [u64; 8] {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    std::array::from_fn(|word| 1 << (mixed >> (16 + 6 * word) & 63))
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn holds_what_was_put_in_and_little_else() {
        let hash = |number: u32| xxh3_64(&number.to_le_bytes());
        let bloom = Bloom::of((0..50_000).map(hash));
        assert!((0..50_000).all(|number| bloom.may_hold(&Probe::new(hash(number)))));
        let false_yeses =
            (50_000..150_000).filter(|&number| bloom.may_hold(&Probe::new(hash(number)))).count();
        assert!(false_yeses < 200, "{false_yeses}");
    }
}
