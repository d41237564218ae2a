//! Keeps apart the instructions that the hardware does not interlock.
//!
//! Needs: final instructions, waits included. For each instruction that a [`catalogue`] entry names, a bounded search
//! goes back along every path for its cause. A search that meets its bound assumes the worst.

mod catalogue;
mod scalar_writes;
mod view;

use amdc_isa::{Hazard, Inst, Isa, Operand as Register, op};
use amdc_machine::EntrySetup;
use amdc_target::EmitTraits;
use smallvec::{SmallVec, smallvec};

use self::catalogue::{Cure, PATTERNS, Pattern};
use self::view::View;
use super::program::{Program, plain};

/// How many instructions one search may look at.
const SEARCH_BOUND: usize = 96;

pub fn resolve(program: &mut Program, traits: &EmitTraits, entry: Option<EntrySetup>) {
    let patterns = possible_patterns(program, traits);
    if !patterns.is_empty() {
        let predecessors = program.predecessors();
        for block in 0..program.blocks.len() {
            amdc_interrupt::poll();
            cure_block(program, &predecessors, block, &patterns);
        }
        if entry.is_some_and(|entry| entry.has_epilogue) {
            cure_seam(program, &predecessors, &patterns);
        }
    }
    scalar_writes::resolve(program, entry.map(|entry| entry.role));
}

/// Those of the chip for which the program has some cause.
fn possible_patterns(program: &Program, traits: &EmitTraits) -> Vec<&'static Pattern> {
    let is_on_chip = |pattern: &&Pattern| {
        pattern.hazard.may_be_on(program.isa) && (pattern.hazard != Hazard::ReplayedLoads || traits.replays_loads)
    };
    let views = Vec::from_iter(program.blocks.iter().flatten().map(|inst| View::new(program.isa, inst)));
    PATTERNS.iter().filter(is_on_chip).filter(|pattern| views.iter().any(|&view| (pattern.may_cause)(view))).collect()
}

/// The part that the last block runs on into may start with any victim.
fn cure_seam(program: &mut Program, predecessors: &[SmallVec<[u32; 2]>], patterns: &[&Pattern]) {
    let (block, mut cured) = (program.blocks.len() - 1, program.blocks[program.blocks.len() - 1].clone());
    let stand_in = Inst::new(program.isa, op::V_MOV_B32, &[Register::vgpr(0)], &[Register::vgpr(0)]);
    for pattern in patterns {
        let missing =
            Search { program, predecessors, block, original: &[], pattern, victim: None }.missing_distance(&cured);
        match pattern.cure {
            Cure::Instruction(make) if missing > 0 => cured.push(make(&stand_in)),
            _ => cured.extend(nops(program.isa, missing)),
        }
    }
    program.blocks[block] = cured;
}

fn cure_block(program: &mut Program, predecessors: &[SmallVec<[u32; 2]>], block: usize, patterns: &[&Pattern]) {
    let original = std::mem::take(&mut program.blocks[block]);
    // Most blocks need no cure, and are not copied.
    let mut cured = Vec::new();
    // How much further on in this block each pattern's last possible cause can matter; the block's start may be one.
    // This spares most instructions the search.
    let mut reaches: SmallVec<[u8; 32]> = patterns.iter().map(|pattern| pattern.hazard.distance()).collect();
    for (index, inst) in original.iter().enumerate() {
        let victim = View::new(program.isa, inst);
        for (pattern, reach) in patterns.iter().zip(&mut reaches) {
            if *reach > 0 && (pattern.may_suffer)(victim) {
                let search =
                    Search { program, predecessors, block, original: &original, pattern, victim: Some(victim) };
                let missing = search.missing_distance(if cured.is_empty() { &original[..index] } else { &cured });
                if missing > 0 && cured.is_empty() {
                    cured.reserve(original.len() + original.len() / 8);
                    cured.extend_from_slice(&original[..index]);
                }
                match pattern.cure {
                    Cure::Instruction(make) if missing > 0 => cured.push(make(inst)),
                    _ => cured.extend(nops(program.isa, missing)),
                }
            }
            if (pattern.may_cause)(victim) {
                *reach = pattern.hazard.distance();
            } else if *reach > 0 {
                *reach -= u8::from((pattern.counts)(victim));
            }
        }
        if !cured.is_empty() {
            cured.push(*inst);
        }
    }
    program.blocks[block] = if cured.is_empty() { original } else { cured };
}

fn nops(isa: Isa, wait_states: usize) -> impl Iterator<Item = Inst> {
    // Only the multiplications of CDNA need more than the `s_nop 7` that every chip has.
    let longest = if isa.has_agprs() { 16 } else { 8 };
    (0..wait_states).step_by(longest).map(move |done| plain(op::S_NOP, (wait_states - done).min(longest) as i32 - 1))
}

struct Search<'a> {
    program: &'a Program,
    predecessors: &'a [SmallVec<[u32; 2]>],
    /// The victim's block, which is out of the program, and its instructions as they were.
    block: usize,
    original: &'a [Inst],
    pattern: &'a Pattern,
    /// Nothing if it may be any instruction.
    victim: Option<View<'a>>,
}

impl Search<'_> {
    /// The distance that the victim must keep from an earlier instruction.
    fn needed(&self, earlier: View) -> usize {
        let pattern = self.pattern;
        if !(pattern.may_cause)(earlier) || self.victim.is_some_and(|victim| !(pattern.causes)(earlier, victim)) {
            return 0;
        }
        usize::from(match (pattern.cure, self.victim) {
            (Cure::Latency(latency), Some(victim)) => latency(earlier, victim),
            _ => pattern.hazard.distance(),
        })
    }

    /// The most that the distance to a cause falls short by, on any path.
    fn missing_distance(&self, before: &[Inst]) -> usize {
        let (pattern, reach) = (self.pattern, usize::from(self.pattern.hazard.distance()));
        let (mut budget, mut missing) = (SEARCH_BOUND, 0);
        let mut paths: SmallVec<[(usize, &[Inst], usize); 4]> = smallvec![(self.block, before, 0)];
        'paths: while let Some((block, insts, mut distance)) = paths.pop() {
            for inst in insts.iter().rev() {
                let earlier = View::new(self.program.isa, inst);
                budget = budget.saturating_sub(1);
                if (pattern.ends)(earlier) {
                    continue 'paths;
                }
                let needed = if budget == 0 { reach } else { self.needed(earlier) };
                missing = missing.max(needed.saturating_sub(distance));
                if (pattern.counts)(earlier) {
                    distance += 1 + if inst.op == op::S_NOP { inst.mods.imm as usize } else { 0 };
                }
                // Nothing further back can be worse.
                if needed == reach || distance >= reach {
                    continue 'paths;
                }
            }
            budget = budget.saturating_sub(1);
            if budget == 0 {
                return reach;
            }
            for from in self.predecessors[block].iter().map(|&from| from as usize) {
                paths.push((
                    from,
                    if from == self.block { self.original } else { &self.program.blocks[from] },
                    distance,
                ));
            }
        }
        missing
    }
}
