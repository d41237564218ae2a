//! What each kernel or shader of a finished object uses, read back from the object.

use amdc_object::metadata::decode_tree;
use amdc_object::{ElfFile, OsAbi};
use amdc_target::{Target, WaveSize};
use serde::Serialize;

#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize)]
pub struct Figures {
    pub function: String,
    pub vgprs: u32,
    pub sgprs: u32,
    pub spills: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    /// The waves per SIMD that the VGPR count allows.
    pub occupancy: u32,
    /// Without the functions that it calls.
    pub code_bytes: u32,
}

/// The object's target, and the figures of each function that the hardware starts. Only HSA and PAL record them.
pub fn figures(bytes: &[u8]) -> Result<(Target, Vec<Figures>), Box<dyn std::error::Error>> {
    let file = ElfFile::parse(bytes)?;
    let target = Target::from_elf_flags(file.object.header.flags)?;
    let sizes: std::collections::HashMap<_, _> =
        file.object.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.size)).collect();
    let complete = |figures: Figures, is_wave32: bool| Figures {
        occupancy: target
            .processor
            .waves_for_vgprs(if is_wave32 { WaveSize::W32 } else { WaveSize::W64 }, figures.vgprs.min(1 << 16)),
        code_bytes: sizes.get(figures.function.as_str()).map_or(0, |&size| size as u32),
        ..figures
    };
    let mut all = Vec::new();
    match (file.object.header.os_abi, file.metadata_bytes()) {
        (OsAbi::Hsa, _) => all.extend(file.hsa_metadata()?.kernels.into_iter().map(|kernel| {
            let figures = Figures {
                function: kernel.name,
                vgprs: kernel.vgpr_count,
                sgprs: kernel.sgpr_count,
                spills: kernel.sgpr_spill_count.saturating_add(kernel.vgpr_spill_count),
                scratch_bytes: kernel.private_segment_fixed_size,
                lds_bytes: kernel.group_segment_fixed_size,
                ..Figures::default()
            };
            complete(figures, kernel.wavefront_size == 32)
        })),
        (OsAbi::Pal, Some(note)) => {
            let tree = decode_tree(note)?;
            let pipeline = &tree["amdpal.pipelines"][0];
            for (name, stage) in pipeline[".hardware_stages"].as_map().into_iter().flatten() {
                let number = |key: &str| stage[key].as_u64().unwrap_or(0) as u32;
                let figures = Figures {
                    function: stage[".entry_point_symbol"].as_str().unwrap_or_default().to_owned(),
                    vgprs: number(".vgpr_count"),
                    sgprs: number(".sgpr_count"),
                    scratch_bytes: number(".scratch_memory_size"),
                    lds_bytes: number(".lds_size"),
                    ..Figures::default()
                };
                all.push(complete(
                    figures,
                    number(".wavefront_size") == 32
                        || crate::pal::is_wave32(name.as_str().unwrap_or_default(), &pipeline[".registers"]),
                ));
            }
        }
        _ => return Err("only objects for HSA and PAL record their figures".into()),
    }
    Ok((target, all))
}
