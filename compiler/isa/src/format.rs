//! The binary formats of instructions. The build script includes this file too.

/// The layout of an opcode's shortest encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3p,
    /// A matrix multiplication behind a prefix that loads its scales.
    ScaledMfma,
    /// Exists only as half of a dual instruction.
    Vopd,
    Vintrp,
    Vinterp,
    Ldsdir,
    Ds,
    Flat,
    Scratch,
    Global,
    Mubuf,
    Mtbuf,
    Mimg,
    Vsample,
    Exp,
    // Last, because its opcode space is the only one with more than 256 numbers.
    Vop3,
}

impl Format {
    #[rustfmt::skip]
    pub(crate) const ALL: [Self; 25] = [
        Self::Sop1, Self::Sop2, Self::Sopc, Self::Sopk, Self::Sopp, Self::Smem, Self::Vop1, Self::Vop2, Self::Vopc,
        Self::Vop3p, Self::ScaledMfma, Self::Vopd, Self::Vintrp, Self::Vinterp, Self::Ldsdir, Self::Ds, Self::Flat,
        Self::Scratch, Self::Global, Self::Mubuf, Self::Mtbuf, Self::Mimg, Self::Vsample, Self::Exp, Self::Vop3,
    ];

    /// The size of one instruction set's decoding table.
    pub(crate) const SLOTS: usize = Self::Vop3.slot(1024);

    /// Where the decoding table holds the opcode with this number.
    pub(crate) const fn slot(self, number: u32) -> usize {
        self as usize * 256 + number as usize
    }
}
