//! Checks of the machine IR, which share no code with the stages that make it.

mod allocation;
mod ssa;

pub use allocation::check_allocation;
pub use ssa::check_ssa;

use crate::{Inst, pseudo};

type Checked = Result<(), String>;

fn flaw(block: usize, inst: &Inst, rule: impl std::fmt::Display) -> Checked {
    Err(format!("`{}` in block{block}: {rule}", pseudo::name(inst.op)))
}
