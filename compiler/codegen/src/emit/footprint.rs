//! The registers that an instruction reads and writes, for the passes that reorder allocated code.

use amdc_isa::{Flags, Inst, Isa, Operand as Register, Registers, Unit};

/// Folded into 128 bits; a collision only forgoes a move.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Footprint {
    pub reads: u128,
    pub writes: u128,
}

impl Footprint {
    /// No instruction moves across one that has this.
    pub const ALL: Footprint = Footprint { reads: u128::MAX, writes: u128::MAX };

    pub fn of(isa: Isa, inst: &Inst) -> Footprint {
        let Some(facts) = isa.facts(inst.op) else { return Footprint::ALL };
        let changes_state = facts.unit() == Unit::Salu && !(inst.defs[0].is_sgpr() || inst.defs[0] == Register::VCC);
        if changes_state || facts.is(Flags::WRITES_EXEC | Flags::CALL | Flags::READS_VCC | Flags::READS_M0) {
            return Footprint::ALL;
        }
        let bit =
            |register: Register| 1u128 << if register.is_vector() { 16 + register.0 % 112 } else { register.0 % 16 };
        let bits = |run: Registers| run.iter().fold(0, |bits, register| bits | bit(register));
        let mut footprint = Footprint::default();
        inst.for_each_src(isa, facts, |run| footprint.reads |= bits(run));
        inst.for_each_def(isa, facts, |run| footprint.writes |= bits(run));
        footprint
    }

    pub fn with(self, other: Footprint) -> Footprint {
        Footprint { reads: self.reads | other.reads, writes: self.writes | other.writes }
    }

    pub fn conflicts(self, other: Footprint) -> bool {
        self.writes & (other.reads | other.writes) != 0 || self.reads & other.writes != 0
    }
}
