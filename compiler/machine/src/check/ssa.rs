//! Checks a function before allocation: each temporary has one kind and one definition, which dominates its uses along
//! the graph that its kind is live along.

use amdc_ir::Block;
use amdc_ir::cfg::{self, Dominators};

use super::{Checked, flaw};
use crate::{Function, Graph, Kind, pseudo};

struct Edges(Vec<Vec<Block>>);

impl cfg::Graph for Edges {
    fn block_count(&self) -> usize {
        self.0.len()
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.0[block.index()]
    }
}

pub fn check_ssa(function: &Function) -> Checked {
    // Each temporary's kind, block and position.
    let mut definitions = vec![None; function.temp_count as usize];
    for (number, block) in function.blocks.iter().enumerate() {
        let insts = &function.insts[block.insts()];
        let phis = insts.iter().take_while(|inst| inst.op == pseudo::PHI).count();
        for (position, inst) in insts.iter().enumerate() {
            if pseudo::is_terminator(inst.op) != (position + 1 == insts.len())
                || (inst.op == pseudo::PHI && position >= phis)
            {
                return flaw(number, inst, "a block is phis, then other instructions, then one terminator");
            }
            for (def, temp) in function.defs(inst).iter().filter_map(|def| Some((def, def.temp()?))) {
                if definitions[temp].replace((def.kind, Block(number as u32), position)).is_some() {
                    return flaw(number, inst, format_args!("{def:?} is defined twice"));
                }
            }
        }
    }
    let graphs = [Graph::Logical, Graph::Linear].map(|graph| {
        let edges = Edges(function.blocks.iter().map(|block| block.successors(graph).collect()).collect());
        (Dominators::new(&edges), function.predecessors(graph))
    });
    let graph_of = |kind: Kind| &graphs[Graph::of(kind) as usize];
    for (number, block) in function.blocks.iter().enumerate() {
        for (position, inst) in function.insts[block.insts()].iter().enumerate() {
            let srcs = function.srcs(inst);
            let edges = (inst.op == pseudo::PHI).then(|| graph_of(function.defs(inst)[0].kind).1.of(number));
            if edges.is_some_and(|edges| edges.len() != srcs.len()) {
                return flaw(number, inst, "it needs one source for each predecessor");
            }
            for (index, src) in srcs.iter().enumerate() {
                let Some(temp) = src.temp() else { continue };
                let (user, before) = edges.map_or((Block(number as u32), position), |edges| (edges[index], usize::MAX));
                let is_ready = definitions[temp].is_some_and(|(kind, home, at)| {
                    kind == src.kind && if home == user { at < before } else { graph_of(kind).0.dominates(home, user) }
                });
                if !is_ready {
                    return flaw(number, inst, format_args!("{src:?} is not defined on every path to it"));
                }
            }
        }
    }
    Ok(())
}
