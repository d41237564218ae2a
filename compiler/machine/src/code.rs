//! One function's machine code, with all that `verify` and `link` need to know of it.

use amdc_ir::{FloatMode, Inputs, pod_bytes};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Code {
    #[serde(with = "pod_bytes")]
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub resources: Resources,
    pub wave_size: u8,
    /// For a function that the hardware starts.
    pub entry: Option<EntrySetup>,
}

/// A 32-bit literal to fill in.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Relocation {
    /// Of the literal itself.
    pub offset: u32,
    pub kind: RelocationKind,
    /// An index into the symbol table beside the body.
    pub symbol: u32,
    pub addend: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum RelocationKind {
    Rel32Lo,
    Rel32Hi,
    GotPcRel32Lo,
    GotPcRel32Hi,
    Abs32Lo,
    Abs32Hi,
}

/// What the function itself uses. `link` adds what its callees do.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Resources {
    pub vgprs: u16,
    pub agprs: u16,
    /// Without `vcc` and the other special registers.
    pub sgprs: u16,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    /// For each lane.
    pub frame_bytes: u32,
    pub has_dynamic_alloca: bool,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
}

/// The state that the code expects at its first instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct EntrySetup {
    /// The registers to initialize. `IMPLICIT_ARG_PTR` asks for hidden arguments, and comes with `KERNARG_PTR`.
    pub inputs: Inputs,
    pub private_segment_buffer: bool,
    pub flat_scratch_init: bool,
    /// Scratch memory is in use, so the wave needs its offset into it.
    pub private_segment: bool,
    /// With any preloaded arguments.
    pub user_sgprs: u8,
    pub preloaded_kernarg_dwords: u8,
    pub float_mode: FloatMode,
    /// For a pixel shader, the inputs that have registers, and those of them that are initialized.
    pub ps_input_addr: u16,
    pub ps_input_enable: u16,
    /// A pixel shader may discard.
    pub kills: bool,
}
