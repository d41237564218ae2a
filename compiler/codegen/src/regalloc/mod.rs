//! Gives every temporary a register, or a spill slot, and leaves SSA.
//!
//! Needs: SSA. Promises: no phis; physical operands; `COPY` and `EDGE_COPY` for all moves, spills and reloads.
//!
//! The function is first ordered for few VGPRs, which settles its occupancy and what goes to AGPRs. The scheduler then
//! spends what that occupancy leaves on hiding latency.
//!
//! The files are allocated one after another, each along its own graph: SGPRs, whose spills take lanes of VGPRs; then
//! whole-wave VGPRs, AGPRs, and the rest.

mod accumulators;
mod affinity;
mod assign;
mod choice;
mod directives;
mod edges;
mod files;
mod flow;
mod liveness;
mod order;
mod place;
mod set;
mod shared_sets;
mod slots;

use amdc_ir::Diagnostic;
use amdc_machine::{Function, Kind};
use amdc_target::RegallocTraits;

use self::flow::Loops;
use self::liveness::Liveness;
use self::set::FILE_SIZE;

/// The VGPRs that the scheduler leaves alone where there are matrices, whose rows need wide gaps.
const MATRIX_HEADROOM: usize = 12;

pub fn regalloc(mut function: Function, traits: &RegallocTraits) -> Result<Function, Diagnostic> {
    directives::carry_out(&mut function, traits.latencies);
    let plan = Plan {
        traits,
        loops: Loops::new(&function),
        budgets: files::vgpr_budgets(&function, traits),
        headroom: if function.insts.iter().any(order::is_matrix) { MATRIX_HEADROOM } else { 0 },
    };
    let liveness = plan.lower_demand(&mut function);
    let Some(isa) = traits.accumulators.filter(|_| plan.headroom > 0) else { return plan.finish(function, liveness) };
    let finish = |moved: Function| {
        let liveness = plan.liveness(&moved);
        plan.finish(moved, liveness)
    };
    let limit = if files::free_agprs(&function, traits) > 0 { FILE_SIZE - plan.headroom } else { usize::MAX };
    // AGPRs are never spilled, so the webs that were chosen may turn out not to fit.
    if let Some(Ok(done)) = accumulators::in_agprs(&function, isa, &plan.loops, &liveness, limit).map(finish) {
        return Ok(done);
    }
    accumulators::through_agprs(&function, isa).map_or_else(|| plan.finish(function, liveness), finish)
}

struct Plan<'a> {
    traits: &'a RegallocTraits,
    loops: Loops,
    /// The VGPR counts at which occupancy drops.
    budgets: Vec<usize>,
    headroom: usize,
}

impl Plan<'_> {
    fn liveness(&self, function: &Function) -> Liveness {
        Liveness::new(function, &self.loops, Kind::Vgpr)
    }

    /// The position of the first budget that holds so many.
    fn rank(&self, vgprs: usize) -> usize {
        self.budgets.partition_point(|&budget| budget < vgprs)
    }

    /// Takes the order that needs few registers, if that gains occupancy, spares spills or overlaps multiplications.
    fn lower_demand(&self, function: &mut Function) -> Liveness {
        let first = self.liveness(function);
        let rank = |liveness: &Liveness| self.rank(liveness.pressure as usize);
        if rank(&first) == 0 {
            return first;
        }
        let Some(frugal) = order::for_few_registers(function, &first, self.traits.latencies, self.budgets[0]) else {
            return first;
        };
        let first_order = std::mem::replace(&mut function.insts, frugal);
        let second = first.reordered(function, &self.loops);
        let counts_each = rank(&second) == self.budgets.len() || self.headroom > 0;
        if rank(&second) < rank(&first) || (counts_each && second.pressure <= first.pressure) {
            return second;
        }
        function.insts = first_order;
        first
    }

    /// Hides latency and assigns registers. If gaps between tuples then cost occupancy or spills, the first order gets a try.
    fn finish(&self, mut function: Function, liveness: Liveness) -> Result<Function, Diagnostic> {
        let (rank, last) = (self.rank(liveness.pressure as usize), self.budgets.len() - 1);
        let budget = self.budgets[rank.min(last)].saturating_sub(self.headroom);
        let assign = |function, liveness: &Liveness| {
            let (function, vgprs) = files::assign(function, &self.loops, liveness, self.traits)?;
            let spills = function.allocation.as_ref().map_or(0, |allocation| allocation.stack_slots);
            Ok::<_, Diagnostic>(((spills, self.rank(vgprs)), function))
        };
        let Some(insts) = order::for_speed(&function, &liveness, self.traits.latencies, budget) else {
            return Ok(assign(function, &liveness)?.1);
        };
        // The copy is seldom used, so the pool that has room for the moves goes with the eager order.
        let first_order = std::mem::take(&mut function.insts);
        let plain = Function { insts: first_order, ..function.clone() };
        let eager = Function { insts, ..function };
        let eager_liveness = liveness.reordered(&eager, &self.loops);
        let (eager_cost, eager) = assign(eager, &eager_liveness)?;
        if eager_cost <= (0, rank) || rank > last {
            return Ok(eager);
        }
        let (cost, plain) = assign(plain, &liveness)?;
        Ok(if cost < eager_cost { plain } else { eager })
    }
}
