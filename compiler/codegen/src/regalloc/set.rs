//! A set of the registers of one file.

use std::ops::{BitAnd, BitOr, Not, Range};

/// The registers of the largest file.
pub const FILE_SIZE: usize = 256;
/// The grid on which matrices' rows lie: a byte of the set.
pub const BLOCK: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegisterSet([u64; 4]);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet([0; 4]);
    pub const ALL: RegisterSet = RegisterSet([u64::MAX; 4]);

    /// The first `count` registers.
    pub fn below(count: usize) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| !u64::MAX.unbounded_shl(count.saturating_sub(64 * word) as u32)))
    }

    pub fn contains(&self, register: usize) -> bool {
        self.0.get(register / 64).is_some_and(|word| word >> (register % 64) & 1 != 0)
    }

    pub fn contains_all(&self, mut registers: Range<usize>) -> bool {
        registers.all(|register| self.contains(register))
    }

    /// A register past [`FILE_SIZE`] is a fault of the allocator's, and panics.
    pub fn insert(&mut self, register: usize) {
        self.0[register / 64] |= 1 << (register % 64);
    }

    pub fn remove(&mut self, register: usize) {
        self.0[register / 64] &= !(1 << (register % 64));
    }

    pub fn first(&self) -> Option<usize> {
        RegisterSet::first_of([self], |[word]| word)
    }

    /// The lowest register of a set that `combine` makes of others. It mostly lies in the first word.
    #[inline]
    pub fn first_of<const N: usize>(sets: [&RegisterSet; N], combine: impl Fn([u64; N]) -> u64) -> Option<usize> {
        (0..FILE_SIZE / 64).find_map(|word| {
            let bits = combine(std::array::from_fn(|set| sets[set].0[word]));
            (bits != 0).then(|| 64 * word + bits.trailing_zeros() as usize)
        })
    }

    /// The registers in which two lists of owners differ. Each is a whole number of blocks, and has zeros after its end.
    pub fn differences(a: &[u32], b: &[u32]) -> RegisterSet {
        let (mut set, [a, b]) = (RegisterSet::EMPTY, [a, b].map(|owners| owners.as_chunks::<BLOCK>().0));
        for block in 0..a.len().max(b.len()) {
            let [a, b] = [a, b].map(|owners| owners.get(block).unwrap_or(&[0; BLOCK]));
            if a != b {
                let bits = (0..BLOCK).fold(0, |bits, place| bits | u64::from(a[place] != b[place]) << place);
                set.0[block * BLOCK / 64] |= bits << (block * BLOCK % 64);
            }
        }
        set
    }

    /// One more than the highest register.
    pub fn end(&self) -> usize {
        self.0
            .iter()
            .rposition(|&word| word != 0)
            .map_or(0, |word| 64 * word + 64 - self.0[word].leading_zeros() as usize)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let (mut word, mut bits) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                (bits, word) = (*self.0.get(word + 1)?, word + 1);
            }
            let register = 64 * word + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(register)
        })
    }

    pub fn without_whole_blocks(self) -> RegisterSet {
        let partial = |block: u8| if block == u8::MAX { 0 } else { block };
        RegisterSet(self.0.map(|word| u64::from_le_bytes(word.to_le_bytes().map(partial))))
    }

    /// The registers that are a multiple of `align`, which is 1, 2, 4 or 8, and start a run of `width` in the set.
    pub fn run_starts(self, width: usize, align: usize) -> RegisterSet {
        const MULTIPLES: [u64; 4] = [u64::MAX, u64::MAX / 0x3, u64::MAX / 0xf, u64::MAX / 0xff];
        let multiples = MULTIPLES[align.ilog2() as usize];
        let (mut starts, mut later) = (self & RegisterSet([multiples; 4]), self.0);
        for _ in 1..width {
            later = std::array::from_fn(|word| later[word] >> 1 | later.get(word + 1).map_or(0, |next| next << 63));
            starts = starts & RegisterSet(later);
        }
        starts
    }
}

impl FromIterator<usize> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = usize>>(registers: I) -> RegisterSet {
        let mut set = RegisterSet::EMPTY;
        for register in registers {
            set.insert(register);
        }
        set
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    fn bitand(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    fn bitor(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for RegisterSet {
    type Output = RegisterSet;

    fn not(self) -> RegisterSet {
        RegisterSet(self.0.map(|word| !word))
    }
}
