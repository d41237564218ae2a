//! A scalar whose bits are each known or open.

use smallvec::SmallVec;

/// Up to 128 bits. Those that are open are zero in `bits`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub bits: u128,
    pub open: u128,
}

/// One lane's value: a word for each element.
pub type Elements = SmallVec<[Word; 4]>;

pub fn mask(width: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - width.min(128))
}

pub fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

impl Word {
    pub const OPEN: Self = Self { bits: 0, open: u128::MAX };

    pub fn known(bits: impl Into<u128>) -> Self {
        Self { bits: bits.into(), open: 0 }
    }

    pub fn value(self) -> Option<u128> {
        (self.open == 0).then_some(self.bits)
    }

    /// Whether a value has all the bits that are known.
    pub fn allows(self, value: impl Into<u128>) -> bool {
        value.into() & !self.open == self.bits
    }

    pub(crate) fn opening(self, open: u128) -> Self {
        Self { bits: self.bits & !open, open: self.open | open }
    }

    /// Applies a function that only moves, copies or clears bits.
    pub(crate) fn moved(self, function: impl Fn(u128) -> u128) -> Self {
        Self { bits: function(self.bits), open: function(self.open) }
    }

    pub(crate) fn low(self, width: u32) -> Self {
        self.moved(|bits| bits & mask(width))
    }

    /// For words with no bit in common.
    pub(crate) fn joined(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, open: self.open | other.open }
    }

    /// What is known of a value that may be either.
    pub(crate) fn or_else(self, other: Self) -> Self {
        self.opening(other.open | (self.bits ^ other.bits))
    }
}

/// The same bits as `count` words of another width. Those beyond the source's are open.
pub fn repack(words: &[Word], from: u32, to: u32, count: u32) -> Elements {
    let each = |index: u32| {
        let (mut word, mut done) = (Word::default(), 0);
        while done < to {
            let (source, at) = ((index * to + done) / from, (index * to + done) % from);
            let width = (from - at).min(to - done);
            let part = words.get(source as usize).copied().unwrap_or(Word::OPEN);
            word = word.joined(part.moved(|bits| (bits >> at & mask(width)) << done));
            done += width;
        }
        word
    };
    (0..count).map(each).collect()
}
