//! Which two vector instructions can be one dual instruction, in wave32 from GFX11.

use amdc_isa::{Encoding, Inst, Isa, check};
use amdc_target::Errata;

pub fn can_be_half(isa: Isa, inst: &Inst) -> bool {
    inst.encoding == Encoding::E32 && isa.supports(inst.op, Encoding::Dual)
}

/// Whether the chip gets the pair wrong, though the encoding may allow it.
pub fn is_unsafe(errata: Errata, x: &Inst, y: &Inst) -> bool {
    (errata.contains(Errata::DUAL_PARITY) && shares_bank(x, y, 2))
        || (errata.contains(Errata::DUAL_IN_TURN) && y.srcs.contains(&x.defs[0]))
}

/// Whether one port reads two VGPRs whose numbers are equal, modulo `banks`.
fn shares_bank(x: &Inst, y: &Inst, banks: u16) -> bool {
    x.srcs[..2].iter().zip(&y.srcs).any(|(a, b)| a.is_vgpr() && b.is_vgpr() && a.0 % banks == b.0 % banks)
}

/// Whether it has an opcode as X.
fn can_lead(inst: &Inst) -> bool {
    inst.op.info().dual.is_some_and(|number| number < 16)
}

/// The halves must write an even and an odd register, and one of them must lead.
pub fn may_join(a: &Inst, b: &Inst) -> bool {
    (a.defs[0].0 ^ b.defs[0].0) & 1 != 0 && (can_lead(a) || can_lead(b))
}

pub fn join(isa: Isa, errata: Errata, a: &Inst, b: &Inst) -> Option<Inst> {
    if !may_join(a, b) {
        return None;
    }
    [(a, b), (b, a)].into_iter().filter(|(x, _)| can_lead(x)).find_map(|(x, y)| join_in_order(isa, errata, x, y))
}

/// The halves must read from different banks; exchanging sources may help.
fn join_in_order(isa: Isa, errata: Errata, x: &Inst, y: &Inst) -> Option<Inst> {
    let exchanged = |inst: &Inst| {
        let op = isa
            .swapped(inst.op)
            .filter(|&op| inst.srcs[0].is_vgpr() && inst.srcs[1].is_vgpr() && isa.supports(op, Encoding::Dual))?;
        let mut other = Inst { op, ..*inst };
        other.srcs.swap(0, 1);
        Some(other)
    };
    let attempt = |x: &Inst, y: &Inst| {
        let is_barred = shares_bank(x, y, 4) || is_unsafe(errata, x, y);
        if is_barred { None } else { Inst::dual(x, y).filter(|dual| check(isa, dual).is_ok()) }
    };
    attempt(x, y).or_else(|| attempt(x, &exchanged(y)?)).or_else(|| attempt(&exchanged(x)?, y))
}
