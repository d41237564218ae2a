//! Decides which lanes each instruction runs in, beyond those that control flow leaves active.
//!
//! Needs: SSA. Promises: no pseudo-instruction about lanes is left.

mod helpers;
mod strict;

use amdc_ir::Diagnostic;
use amdc_machine::Function;

pub fn wqm(mut function: Function) -> Result<Function, Diagnostic> {
    helpers::enable(&mut function)?;
    strict::widen(&mut function);
    Ok(function)
}
