//! What the fuzz targets share.

pub mod text;

use amdc_ir::{Diagnostic, Module, Severity};
use amdc_target::{PROCESSORS, Target, WaveSize};

/// Any input may be refused, but none may be blamed on amdc.
pub fn refused(diagnostic: &Diagnostic) {
    assert_ne!(diagnostic.severity, Severity::Internal, "{}", diagnostic.message);
}

/// What LLVM's reader accepts goes to the back end unchecked.
pub fn check_llvm(read: Result<Module, Diagnostic>) {
    let Ok(module) = read.inspect_err(refused) else { return };
    for amdc_ir::Function { body, .. } in &module.functions {
        body.verify().unwrap_or_else(|flaw| panic!("{}", flaw.diagnostic(body, Severity::Internal).message));
    }
}

/// The last byte of an input chooses what the rest is for.
pub fn with_target(data: &[u8]) -> Option<(&[u8], Target, WaveSize)> {
    let (&choice, rest) = data.split_last()?;
    let processor = &PROCESSORS[usize::from(choice >> 1) % PROCESSORS.len()];
    Some((rest, Target::new(processor), if choice & 1 == 0 { processor.default_wave() } else { WaveSize::W64 }))
}
