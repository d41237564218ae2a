//! Assembles and disassembles whole files, in llvm-mc's syntax. Internal to amdc.
//!
//! No instruction changes size once it is parsed, so one pass places every label. What depends on a later symbol
//! becomes a fixup, which is resolved or turned into a relocation at the end.

mod assembler;
mod blocks;
mod directives;
mod disassemble;
mod finish;
mod kernel;
mod listing;
mod source;
mod symbols;
mod yaml;

use amdc_isa::Isa;
use amdc_object::{Object, OsAbi, RelocationKind};
use amdc_target::{Target, WaveSize};
use assembler::Assembler;
pub use disassemble::disassemble;
pub use listing::{Listing, ListingStyle};

/// What to assemble for.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub wave: WaveSize,
    pub os_abi: OsAbi,
    /// Unless the text has an `.amdhsa_code_object_version`.
    pub code_object_version: u8,
}

/// An error, and the byte of the text that it is about.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub offset: usize,
    pub message: String,
}

/// Code with its own labels resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snippet {
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
}

/// A literal that names a symbol which the snippet does not define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: String,
    pub addend: i64,
}

/// Assembles a file. A bad line does not stop later ones from being checked, or from being added to the listing.
pub fn assemble(text: &str, options: Options, listing: Option<&mut Listing<'_>>) -> Result<Object, Vec<Diagnostic>> {
    Assembler::new(options.target.processor.isa(options.wave), Some(options), listing).run(text)
}

/// Assembles a file that says for itself what system, and if `wave` is `None` what wave size, it is for.
pub fn assemble_file(bytes: &[u8], target: Target, wave: Option<WaveSize>) -> Result<Object, Vec<Diagnostic>> {
    let not_text = |error: std::str::Utf8Error| {
        vec![Diagnostic { offset: error.valid_up_to(), message: "the file is not UTF-8 text".into() }]
    };
    let text = std::str::from_utf8(bytes).map_err(not_text)?;
    let argument =
        |name| source::Lines::new(text).find_map(|(_, line)| line.trim_start().strip_prefix(name)).map(str::trim_start);
    let declared = argument(".amdhsa_wavefront_size32")
        .map(|value| if value.starts_with('0') { WaveSize::W64 } else { WaveSize::W32 });
    let wave = wave.or(declared).unwrap_or(target.processor.default_wave());
    let os_abi = argument(".amdgcn_target").or(argument(".amd_amdgpu_isa")).map_or(OsAbi::Hsa, os_abi_of);
    assemble(text, Options { target, wave, os_abi, code_object_version: 5 }, None)
}

/// Assembles instructions, labels and data that stand inside a function.
pub fn assemble_snippet(text: &str, isa: Isa) -> Result<Snippet, Diagnostic> {
    let mut object = Assembler::new(isa, None, None).run(text).map_err(|mut diagnostics| diagnostics.swap_remove(0))?;
    let code = object.sections.swap_remove(0);
    let reference = |relocation: &amdc_object::Relocation| match &object[relocation.symbol] {
        symbol if symbol.place == amdc_object::Place::Undefined => Ok(Reference {
            offset: relocation.offset as u32,
            kind: relocation.kind,
            symbol: symbol.name.clone(),
            addend: relocation.addend,
        }),
        _ => Err(Diagnostic { offset: 0, message: "inline assembly cannot take the address of its own label".into() }),
    };
    Ok(Snippet { references: code.relocations.iter().map(reference).collect::<Result<_, _>>()?, bytes: code.data })
}

const SYSTEMS: [(&str, OsAbi); 3] = [("amdhsa", OsAbi::Hsa), ("amdpal", OsAbi::Pal), ("mesa3d", OsAbi::Mesa3d)];

/// The system that a triple names.
pub fn os_abi_of(triple: &str) -> OsAbi {
    SYSTEMS
        .into_iter()
        .find(|(name, _)| triple.split('-').any(|part| part == *name))
        .map_or(OsAbi::None, |(_, os_abi)| os_abi)
}
