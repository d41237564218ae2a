//! A simple model of how long one wave takes, alone on its SIMD. It ranks two compilations; it predicts no hardware.

use std::collections::VecDeque;

use amdc_isa::{Counter, Flags, Generation, Isa, Unit, op};

use crate::program::Decoded;

const TAKEN_BRANCH: u64 = 8;

#[derive(Clone, Default)]
pub(crate) struct Clock {
    now: u64,
    /// For each counter, when its operations will finish.
    finishes: [VecDeque<u64>; Counter::ALL.len()],
}

impl Clock {
    /// Returns the cycles that an instruction has taken, waiting included.
    pub fn advance(&mut self, isa: Isa, decoded: &Decoded, has_jumped: bool) -> u64 {
        let (start, facts) = (self.now, decoded.facts);
        for (finishes, left) in self.finishes.iter_mut().zip(decoded.awaited.into_iter().flatten()) {
            let awaited = finishes.len().saturating_sub(left.into());
            self.now = finishes.drain(..awaited).fold(self.now, u64::max);
        }
        let lanes_at_once = if isa.generation() >= Generation::Gfx10 { 32 } else { 16 };
        let passes = u64::from(isa.wave.lanes() / lanes_at_once);
        self.now += match facts.unit() {
            Unit::Valu if facts.is(Flags::MATRIX) => 32,
            Unit::Valu if facts.is(Flags::TRANSCENDENTAL) => 4 * passes,
            Unit::Salu if has_jumped => TAKEN_BRANCH,
            Unit::Salu if decoded.inst.op == op::S_NOP => 1 + (decoded.inst.mods.imm & 15) as u64,
            Unit::Salu | Unit::Smem => 1,
            _ => passes,
        };
        let latency = match facts.unit() {
            Unit::Flat | Unit::Buffer | Unit::Image => 300,
            _ => 40,
        };
        for counter in decoded.counters {
            let finishes = &mut self.finishes[*counter as usize];
            // No wait can leave more than this many in flight.
            if finishes.len() > usize::from(u8::MAX) - 1 {
                finishes.pop_front();
            }
            finishes.push_back(self.now + latency);
        }
        self.now - start
    }
}
