//! Follows the hazards that have begun on a path, until each is tripped or has passed.

use amdc_isa::{Operand, Registers};

use crate::Entry;
use crate::catalogue::{Catalogue, HAZARDS, Lasts, Link, Pick, Which};
use crate::steps::{Class, NO_REGISTERS, Operands, Step};

#[derive(Clone)]
pub(crate) struct Hazards {
    begun: Vec<Begun>,
    /// The pairs of scalar registers that a vector instruction has read.
    read_pairs: u64,
}

#[derive(Clone, Copy)]
struct Begun {
    what: Chain,
    /// How much longer it lasts, in the unit of its link.
    left: u8,
    transcendentals: u8,
}

/// A hazard whose first `reached` instructions have been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Chain {
    hazard: u8,
    reached: u8,
    registers: Registers,
    /// For the one hazard that involves two values.
    second: Registers,
}

fn pairs(run: Registers) -> u64 {
    if run.first.0 < 108 { run.iter().fold(0, |pairs, register| pairs | 1 << (register.0 / 2)) } else { 0 }
}

impl Pick {
    #[inline]
    fn registers<'a>(self, step: &'a Step, operands: Operands<'a>) -> &'a [Registers] {
        match self {
            Self::Anything => &[NO_REGISTERS],
            Self::Reads | Self::ReadsBoth => operands.reads,
            Self::ReadsFactors => &operands.reads[..operands.reads.len().min(2)],
            Self::Writes | Self::WritesAnother => operands.writes,
            Self::Special => std::slice::from_ref(&step.special),
        }
    }
}

impl Which {
    #[inline]
    fn includes(self, run: Registers, read_pairs: u64) -> bool {
        let is_vcc = run.first.0 & !1 == Operand::VCC.0;
        match self {
            Self::Any => true,
            Self::Vector => run.first.is_vector(),
            Self::Vgpr => run.first.is_vgpr(),
            Self::Scalar => run.first.is_scalar_register(),
            Self::SgprOrVcc => run.first.is_sgpr() || is_vcc,
            Self::Only(register) => run.first.0 & !1 == register.0 & !1,
            Self::SgprOnceRead => run.first.is_sgpr() && pairs(run) & read_pairs != 0,
            Self::VccOnceRead => is_vcc && pairs(run) & read_pairs != 0,
        }
    }
}

impl Hazards {
    pub fn at(entry: Entry) -> Self {
        Self { begun: Vec::new(), read_pairs: if entry == Entry::Called { u64::MAX } else { 0 } }
    }

    /// Returns whether that made anything worse.
    fn add(&mut self, new: Begun) -> bool {
        match self.begun.iter_mut().find(|known| known.what == new.what && known.transcendentals == new.transcendentals)
        {
            Some(known) if known.left >= new.left => return false,
            Some(known) => known.left = new.left,
            None => self.begun.push(new),
        }
        true
    }

    /// Merges another path in. Returns whether that made anything worse.
    pub fn join(&mut self, other: &Self) -> bool {
        let has_new_pairs = other.read_pairs & !self.read_pairs != 0;
        self.read_pairs |= other.read_pairs;
        other.begun.iter().fold(has_new_pairs, |has_changed, begun| self.add(*begun) | has_changed)
    }

    #[inline]
    pub fn step(&mut self, step: &Step, operands: Operands<'_>, catalogue: &Catalogue) -> Result<(), String> {
        if !self.begun.is_empty() {
            self.advance(step, operands)?;
        }
        if catalogue.tracks_reads && step.class.contains(Class::VALU_READS_SCALAR) {
            self.read_pairs |= operands.reads.iter().fold(0, |all, run| all | pairs(*run));
        }
        if step.class.intersects(catalogue.first_classes) {
            for (index, hazard) in catalogue.hazards.iter().filter(|(_, hazard)| step.class.intersects(hazard.first)) {
                for registers in hazard.pick.registers(step, operands).iter().copied() {
                    if hazard.which.includes(registers, self.read_pairs) {
                        let what = Chain { hazard: *index, reached: 0, registers, second: NO_REGISTERS };
                        self.add(Begun { what, left: hazard.links[0].lasts.count(0), transcendentals: 0 });
                    }
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, step: &Step, operands: Operands<'_>) -> Result<(), String> {
        let mut continued = Vec::new();
        let mut tripped = None;
        self.begun.retain_mut(|begun| {
            let (what, hazard) = (begun.what, &HAZARDS[usize::from(begun.what.hazard)]);
            let link = &hazard.links[usize::from(what.reached)];
            if let Some(second) = step.class.intersects(link.next).then(|| link.matches(what, step, operands)).flatten()
            {
                match hazard.links.get(usize::from(what.reached) + 1) {
                    Some(next) => {
                        let what = Chain { reached: what.reached + 1, second, ..what };
                        continued.push(Begun { what, left: next.lasts.count(begun.left), transcendentals: 0 });
                    }
                    None => tripped = Some(hazard.description),
                }
            }
            begun.transcendentals +=
                u8::from(link.lasts == Lasts::TranscendentalLatency && step.class.contains(Class::TRANSCENDENTAL));
            begun.left = begun.left.saturating_sub(match link.lasts {
                Lasts::WaitStates(_) => step.wait_states,
                Lasts::Valus(_) | Lasts::RestOfValus | Lasts::TranscendentalLatency => {
                    step.class.contains(Class::VALU).into()
                }
                Lasts::UntilCured => 0,
            });
            let is_overwritten =
                || operands.writes.iter().any(|run| run.overlaps(what.registers) || run.overlaps(what.second));
            let is_cured = step.class.intersects(link.cured_by | Class::CALL)
                || (hazard.ends_when_overwritten && is_overwritten());
            begun.left != 0 && begun.transcendentals < 2 && !is_cured
        });
        continued.into_iter().for_each(|begun| _ = self.add(begun));
        tripped.map_or(Ok(()), |description| Err(format!("hazard: {description}")))
    }
}

impl Link {
    /// Whether the instruction's registers continue the chain; if so, the second value that it now involves.
    #[inline]
    fn matches(&self, chain: Chain, step: &Step, operands: Operands<'_>) -> Option<Registers> {
        let runs = self.pick.registers(step, operands);
        let touches = |registers| runs.iter().any(|run| run.overlaps(registers));
        match self.pick {
            Pick::Anything => Some(chain.second),
            Pick::WritesAnother => {
                runs.iter().copied().find(|run| run.first.is_vgpr() && !run.overlaps(chain.registers))
            }
            Pick::ReadsBoth => {
                let only = |this, other| runs.iter().any(|run| run.overlaps(this) && !run.overlaps(other));
                (only(chain.registers, chain.second) && only(chain.second, chain.registers)).then_some(chain.second)
            }
            _ => touches(chain.registers).then_some(chain.second),
        }
    }
}
