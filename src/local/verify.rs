//! `amdc verify`: checks the machine code of anyone's objects.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use amdc_client::cli::{Exit, Failure};
use amdc_object::{DescriptorLayout, ElfFile, KernelDescriptor, OsAbi, SymbolKind};
use amdc_target::{Target, WaveSize};
use amdc_verify::{Entry, Function, VerifyTraits};

use super::input::{WaveArgument, wave_size_of};

#[derive(clap::Args)]
pub struct Arguments {
    /// Code objects, linked or relocatable
    #[arg(required = true)]
    objects: Vec<PathBuf>,
    #[command(flatten)]
    wave: WaveArgument,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut has_failed = false;
    for path in &arguments.objects {
        let (functions, complaints) =
            check(path, arguments.wave.size()).unwrap_or_else(|error| (0, vec![error.to_string()]));
        for complaint in &complaints {
            writeln!(io::stderr(), "error: {}: {complaint}", path.display())?;
        }
        if complaints.is_empty() {
            writeln!(
                io::stdout(),
                "{}: {functions} {} verified",
                path.display(),
                if functions == 1 { "function" } else { "functions" }
            )?;
        }
        has_failed |= !complaints.is_empty();
    }
    if has_failed { Err(Failure::reported(Exit::Refused)) } else { Ok(()) }
}

/// The number of functions in a file, and the first violation in each.
fn check(path: &Path, wave: Option<WaveSize>) -> Result<(usize, Vec<String>), Box<dyn std::error::Error>> {
    let file = ElfFile::parse(&fs::read(path)?)?;
    let header = file.object.header;
    let target = Target::from_elf_flags(header.flags)?;
    let layout = DescriptorLayout::of(target, header.code_object_version().unwrap_or(5));
    let usual_wave = wave_size_of(&file, target, wave)?;
    let descriptors: std::collections::HashMap<_, _> =
        file.kernels().map(|kernel| (kernel.name, kernel.descriptor)).collect();
    let (mut count, mut complaints) = (0, Vec::new());
    for symbol in file.object.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function) {
        let Some(code) = file.bytes_of(symbol).filter(|code| !code.is_empty()) else { continue };
        // Outside HSA nothing says which functions the hardware starts, so none is held to the calling convention.
        let entry = if header.os_abi == OsAbi::Hsa { Entry::Called } else { Entry::Hardware };
        let (mut function, mut wave) = (Function { code, vgprs: 256, agprs: 256, sgprs: 106, entry }, usual_wave);
        if let Some(descriptor) =
            descriptors.get(symbol.name.as_str()).map(|bytes| KernelDescriptor::decode(bytes, layout))
        {
            let (vgprs, agprs) = descriptor.vector_registers(layout);
            let sgprs = descriptor.scalar_registers(layout) as u16;
            function = Function { code, vgprs: vgprs as u16, agprs: agprs as u16, sgprs, entry: Entry::Hardware };
            wave = descriptor.wave_size();
        }
        count += 1;
        let violation = amdc_verify::verify(&function, &VerifyTraits { isa: target.processor.isa(wave) }).err();
        complaints.extend(violation.map(|violation| format!("in `{}`, {violation}", symbol.name)));
    }
    if count == 0 {
        complaints.push("it has no function symbols with a size, so there is nothing to check".into());
    }
    Ok((count, complaints))
}
