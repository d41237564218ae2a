//! Where the temporaries of one kind are live, and how far off each one's next use is. A position is an instruction's
//! index.

use std::rc::Rc;

use amdc_ir::Block;
use amdc_machine::{Attributes, Function, Kind, pseudo};

use super::flow::{Flow, Loops};

/// The next use of a value that has none.
pub const NEVER: u32 = u32::MAX;

/// A call, or an instruction that has an operand of the kind.
#[derive(Clone, Copy)]
pub struct Mention {
    pub position: u32,
    /// It is a phi, or has a tie, a tuple or a pin.
    pub has_wishes: bool,
}

/// A read's position, and the index of the next read of its value.
#[derive(Clone, Copy)]
struct Read {
    position: u32,
    next: u32,
}

const NO_READ: Read = Read { position: NEVER, next: NEVER };

pub struct Liveness {
    pub flow: Rc<Flow>,
    /// In order.
    pub mentions: Vec<Mention>,
    /// Each temporary's first read, and all the later ones.
    first_reads: Vec<Read>,
    reads: Vec<Read>,
    /// For each operand in the pool, the next use of its value after that instruction.
    pub next_use: Vec<u32>,
    /// For each temporary, its definition and the last place where it is live.
    pub extents: Vec<(u32, u32)>,
    pub crosses_call: Vec<bool>,
    /// The values that are live at each instruction.
    pub pressure_at: Vec<u16>,
    /// The most values that are live at once, in each block, anywhere, and across any call.
    pub block_pressure: Vec<u32>,
    /// For each header, the most in its loop.
    pub loop_pressure: Vec<u32>,
    pub pressure: u32,
    pub call_pressure: u32,
}

/// Finds the next use of values, for a walk that only goes forward.
pub struct NextUses<'a> {
    reads: &'a [Read],
    coming: Vec<Read>,
}

impl NextUses<'_> {
    pub fn from(&mut self, position: u32, temp: usize) -> u32 {
        let coming = &mut self.coming[temp];
        while coming.position < position {
            *coming = self.reads[coming.next as usize];
        }
        coming.position
    }
}

fn as_pressure(live: usize) -> u16 {
    live.min(1 << 14) as u16
}

impl Liveness {
    pub fn new(function: &Function, loops: &Loops, kind: Kind) -> Liveness {
        let (flow, mentions) = Flow::new(function, loops, kind);
        Liveness::sweep(function, loops, Rc::new(flow), &mentions)
    }

    /// For the same function, with each block's instructions in another order.
    pub fn reordered(&self, function: &Function, loops: &Loops) -> Liveness {
        Liveness::sweep(function, loops, self.flow.clone(), &Vec::from_iter(0..function.insts.len() as u32))
    }

    /// `positions` are at least those of the mentions.
    fn sweep(function: &Function, loops: &Loops, flow: Rc<Flow>, mut positions: &[u32]) -> Liveness {
        let (count, blocks) = (function.temp_count as usize, function.blocks.len());
        let mut liveness = Liveness {
            flow: flow.clone(),
            mentions: Vec::with_capacity(positions.len()),
            first_reads: vec![NO_READ; count],
            reads: Vec::with_capacity(2 * positions.len()),
            next_use: vec![NEVER; function.operands.len()],
            extents: vec![(0, 0); count],
            crosses_call: vec![false; count],
            block_pressure: vec![0; blocks],
            loop_pressure: vec![0; blocks],
            pressure_at: vec![0; function.insts.len()],
            pressure: 0,
            call_pressure: 0,
        };
        let mut last_caller = None;
        for block in (0..blocks).rev() {
            amdc_interrupt::poll();
            let first_call = liveness.sweep_block(function, &flow, block, &mut positions);
            if first_call != NEVER {
                liveness.mark_imports_read_after(function, block, first_call);
                flow.for_each_passing(block, last_caller.replace(block), |temp| liveness.crosses_call[temp] = true);
            }
            liveness.note_pressure(loops, block);
        }
        liveness.mentions.reverse();
        liveness
    }

    pub fn next_uses(&self) -> NextUses<'_> {
        NextUses { reads: &self.reads, coming: self.first_reads.clone() }
    }

    fn note_pressure(&mut self, loops: &Loops, block: usize) {
        self.pressure = self.pressure.max(self.block_pressure[block]);
        let header = loops.innermost[block];
        if header == Block::NONE {
            return;
        }
        let most = self.block_pressure[block].max(self.loop_pressure[header.index()]);
        self.loop_pressure[header.index()] = most;
        if header.index() == block
            && let Some(around) = self.loop_pressure.get_mut(loops.parent(block).index())
        {
            *around = most.max(*around);
        }
    }

    #[inline]
    fn read(&mut self, temp: usize, position: u32) {
        self.extents[temp].1 = self.extents[temp].1.max(position);
        let later = std::mem::replace(&mut self.first_reads[temp], Read { position, next: self.reads.len() as u32 });
        self.reads.push(later);
    }

    /// Takes the block's own from the end of `positions`. Returns the position of its first call.
    fn sweep_block(&mut self, function: &Function, flow: &Flow, block: usize, positions: &mut &[u32]) -> u32 {
        let (kind, start, last) = (flow.kind, function.blocks[block].start, function.blocks[block].end - 1);
        for &temp in flow.final_reads(block) {
            self.read(temp as usize, last);
        }
        // A later block that reads a value need not lie on any path from here.
        let next_use = |reads: &[Read], temp: usize| match reads[temp].position {
            next if next <= last || next == NEVER || flow.is_live_out(block, temp) => next,
            _ => NEVER,
        };
        let mut live = flow.live_out_count(block);
        let (mut most, mut next_call, mut swept) = (live, NEVER, last as usize + 1);
        while let [earlier @ .., position] = *positions
            && *position >= start
        {
            *positions = earlier;
            let (position, inst) = (*position, &function.insts[*position as usize]);
            if position as usize + 1 < swept {
                self.note_pressure_in(position as usize + 1..swept, live);
            }
            swept = position as usize;
            let (mut defined, mut is_mention) = (0, inst.op == pseudo::CALL);
            let mut has_wishes = inst.op == pseudo::PHI || inst.is(Attributes::TIED);
            for (place, def) in inst.defs().zip(function.defs(inst)).filter(|(_, def)| def.kind == kind) {
                (is_mention, has_wishes) = (true, has_wishes | !def.is_loose());
                let Some(temp) = def.temp() else { continue };
                let (next, end) = (next_use(&self.first_reads, temp), self.extents[temp].1.max(position));
                (self.next_use[place], self.extents[temp]) = (next, (position, end));
                self.crosses_call[temp] |= next_call < end;
                live -= usize::from(next != NEVER);
                defined += 1;
            }
            most = most.max(live + defined);
            self.pressure_at[swept] = as_pressure(live + defined);
            if inst.op == pseudo::CALL {
                (next_call, self.call_pressure) = (position, self.call_pressure.max(live as u32));
            }
            let srcs = if inst.op == pseudo::PHI { &[] } else { function.srcs(inst) };
            for (place, src) in inst.srcs().zip(srcs).filter(|(_, src)| src.kind == kind) {
                (is_mention, has_wishes) = (true, has_wishes | !src.is_loose());
                let Some(temp) = src.temp() else { continue };
                let next = next_use(&self.first_reads, temp);
                let is_same = |&earlier: &usize| function.operands[earlier].temp() == Some(temp);
                match (next == position).then(|| (inst.srcs().start..place).rfind(is_same)).flatten() {
                    Some(earlier) => self.next_use[place] = self.next_use[earlier],
                    None => {
                        self.next_use[place] = next;
                        live += usize::from(next == NEVER);
                        self.read(temp, position);
                    }
                }
            }
            most = most.max(live + if inst.is(Attributes::EARLY_CLOBBER) { defined } else { 0 });
            if is_mention {
                self.mentions.push(Mention { position, has_wishes });
            }
        }
        self.note_pressure_in(start as usize..swept, live);
        self.block_pressure[block] = most as u32;
        next_call
    }

    #[inline]
    fn note_pressure_in(&mut self, positions: std::ops::Range<usize>, live: usize) {
        self.pressure_at[positions].fill(as_pressure(live));
    }

    fn mark_imports_read_after(&mut self, function: &Function, block: usize, call: u32) {
        for inst in &function.insts[call as usize + 1..function.blocks[block].end as usize] {
            for temp in function.srcs(inst).iter().filter_map(|src| src.temp_of(self.flow.kind)) {
                self.crosses_call[temp] |= self.flow.is_imported(block, temp);
            }
        }
    }
}
