//! What the graphics drivers read instead of kernel descriptors: PAL's metadata, and Mesa's register lists.

use std::collections::BTreeMap;

use amdc_ir::{Convention, Diagnostic, Os};
use amdc_object::metadata::{Value, decode_tree, encode_tree};

use crate::{Function, Program};

// Byte addresses of registers. Each stage's second resource register follows its first.
const COMPUTE_DISPATCH_INITIATOR: u32 = 0xb800;
const COMPUTE_PGM_RSRC1: u32 = 0xb848;
const COMPUTE_TMPRING_SIZE: u32 = 0xb860;
const SPI_PS_INPUT_ENA: u32 = 0x286cc;
const SPI_PS_INPUT_ADDR: u32 = 0x286d0;
const SPI_PS_IN_CONTROL: u32 = 0x286d8;
const SPI_TMPRING_SIZE: u32 = 0x286e8;
const VGT_SHADER_STAGES_EN: u32 = 0x28b54;
// Not registers: Mesa's keys for the spill counts.
const SPILLED_SGPRS: u32 = 4;
const SPILLED_VGPRS: u32 = 8;

/// The bits of the first resource register that all stages share: register counts, then the float mode.
const REGISTER_COUNTS: u32 = 0x3ff;
const COMMON_RESOURCES: u32 = 0xff_ffff;

struct Stage {
    name: &'static str,
    resources: u32,
    /// The stage's own bits for ordered memory and work-group processor mode, from GFX10.
    mode_bits: u32,
    wave32: Option<(u32, u32)>,
}

fn stage(convention: Convention) -> Stage {
    let (name, resources, mode_bits, wave32) = match convention {
        Convention::Pixel => ("ps", 0xb028, 1 << 25, Some((SPI_PS_IN_CONTROL, 1 << 15))),
        Convention::Vertex => ("vs", 0xb128, 1 << 27, Some((VGT_SHADER_STAGES_EN, 1 << 23))),
        Convention::Geometry => ("gs", 0xb228, 1 << 25 | 1 << 27, Some((VGT_SHADER_STAGES_EN, 1 << 22))),
        Convention::Export => ("es", 0xb328, 0, None),
        Convention::Hull => ("hs", 0xb428, 1 << 24 | 1 << 26, Some((VGT_SHADER_STAGES_EN, 1 << 21))),
        Convention::Local => ("ls", 0xb528, 0, None),
        _ => ("cs", COMPUTE_PGM_RSRC1, 0, Some((COMPUTE_DISPATCH_INITIATOR, 1 << 15))),
    };
    Stage { name, resources, mode_bits, wave32 }
}

/// Whether PAL's registers give the stage of this name, such as `.ps`, waves of 32 lanes.
pub fn is_wave32(name: &str, registers: &Value) -> bool {
    use Convention::{Compute, Geometry, Hull, Pixel, Vertex};
    let stages = [Pixel, Vertex, Geometry, Hull, Compute].map(stage);
    let Some((address, bit)) =
        stages.iter().find(|stage| name.strip_prefix('.') == Some(stage.name)).and_then(|stage| stage.wave32)
    else {
        return false;
    };
    let mut entries = registers.as_map().into_iter().flatten();
    entries.any(|(register, value)| {
        *register == Value::from(address / 4) && value.as_u64().unwrap_or(0) & u64::from(bit) != 0
    })
}

/// The two resource registers of a function that the hardware starts.
fn resource_registers(program: &Program<'_>, function: &Function<'_>) -> [u32; 2] {
    let (layout, stage, descriptor) = (program.layout(), stage(function.resolved.convention), &function.descriptor);
    let [first, second, _] = descriptor.resource_registers(layout);
    let lds_unit = match (layout.major, program.target.processor.lds_bytes()) {
        (6, _) => 256,
        (_, ..=0x1_0000) => 512,
        _ => 1280,
    };
    let lds_blocks = descriptor.group_segment_fixed_size.div_ceil(lds_unit);
    if stage.resources == COMPUTE_PGM_RSRC1 {
        return [first, second | lds_blocks << 15];
    }
    let extra_lds = if layout.major >= 11 { lds_blocks.div_ceil(2) } else { lds_blocks };
    let extra_lds = if function.resolved.convention == Convention::Pixel { extra_lds << 8 } else { 0 };
    let mode_bits = if layout.major >= 10 { stage.mode_bits } else { 0 };
    [first & COMMON_RESOURCES | mode_bits, u32::from(descriptor.enable_private_segment) | extra_lds]
}

fn pixel_inputs(function: &Function<'_>) -> impl Iterator<Item = (u32, u32)> {
    let setup = function.code.entry.filter(|_| function.resolved.convention == Convention::Pixel);
    setup.into_iter().flat_map(|setup| {
        [(SPI_PS_INPUT_ENA, setup.ps_input_enable.into()), (SPI_PS_INPUT_ADDR, setup.ps_input_addr.into())]
    })
}

/// The words of `.AMDGPU.config`: for each function in turn, pairs of a register and its value.
pub fn mesa_config(program: &Program<'_>) -> Vec<u32> {
    let mut pairs = Vec::new();
    for function in program.functions.iter().filter(|_| matches!(program.resolution.os, Os::Mesa | Os::None)) {
        let (convention, resources) = (function.resolved.convention, function.code.resources);
        let ([first, second], address) = (resource_registers(program, function), stage(convention).resources);
        let scratch_unit = if program.layout().major >= 11 { 256 } else { 1024 };
        let scratch = (function.totals.stack_bytes * u32::from(function.code.wave_size)).div_ceil(scratch_unit) << 12;
        if address == COMPUTE_PGM_RSRC1 && convention != Convention::Gfx {
            pairs.extend([(address, first), (address + 4, second), (COMPUTE_TMPRING_SIZE, scratch)]);
        } else {
            pairs.extend([(address, first & REGISTER_COUNTS), (SPI_TMPRING_SIZE, scratch)]);
            pairs.extend((convention == Convention::Pixel).then_some((address + 4, second & !1)));
        }
        pairs.extend(
            pixel_inputs(function)
                .chain([(SPILLED_SGPRS, resources.sgpr_spills), (SPILLED_VGPRS, resources.vgpr_spills)]),
        );
    }
    pairs.into_iter().flat_map(|(register, value)| [register, value]).collect()
}

/// The `amd_kernel_code_t` that stands before a kernel's code under Mesa; nothing for other functions.
pub fn mesa_kernel_header(program: &Program<'_>, function: &Function<'_>) -> Vec<u32> {
    if program.resolution.os != Os::Mesa || function.resolved.convention != Convention::Kernel {
        return Vec::new();
    }
    let (layout, descriptor) = (program.layout(), &function.descriptor);
    let version = program.target.processor.name.trim_start_matches("gfx").as_bytes();
    let digit = |from_end: usize| char::from(version[version.len() - from_end]).to_digit(16).unwrap_or(0);
    let inputs = u32::from(u16::from_le_bytes([descriptor.encode(layout)[56], descriptor.encode(layout)[57]])) & 0x47f;
    let mut words = vec![0; 64];
    words[..5].copy_from_slice(&[1, 2, 1 | u32::from(layout.major) << 16, digit(2) | digit(1) << 16, 256]);
    words[12..14].copy_from_slice(&resource_registers(program, function));
    // Private elements are dwords, and pointers have 64 bits.
    words[14] =
        inputs | 1 << 17 | 1 << 19 | u32::from(descriptor.uses_dynamic_stack) << 20 | u32::from(layout.xnack) << 22;
    words[15..17].copy_from_slice(&[descriptor.private_segment_fixed_size, descriptor.group_segment_fixed_size]);
    words[18] = descriptor.kernarg_size;
    words[21] = descriptor.total_sgprs(layout) | descriptor.next_free_vgpr << 16;
    // Three alignments and the wave size, as powers of two; then no calling convention.
    words[25..27].copy_from_slice(&[0x04_0404 | function.code.wave_size.ilog2() << 24, u32::MAX]);
    words
}

pub fn pal_metadata(program: &Program<'_>) -> Result<Vec<u8>, Diagnostic> {
    let map =
        |entries: Vec<(&str, Value)>| Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect());
    let (mut stages, mut callable, mut registers) = (BTreeMap::new(), Vec::new(), BTreeMap::<u32, u32>::new());
    for function in &program.functions {
        let (name, descriptor) = (program.symbol(function.resolved.symbol).name.as_str(), &function.descriptor);
        let stack = function.totals.stack_bytes;
        let mut fields = vec![
            (".sgpr_count", descriptor.total_sgprs(program.layout()).into()),
            (".vgpr_count", descriptor.next_free_vgpr.into()),
        ];
        if function.code.entry.is_none() {
            fields.extend([".backend_stack_size", ".stack_frame_size_in_bytes"].map(|key| (key, stack.into())));
            fields.push((".lds_size", descriptor.group_segment_fixed_size.into()));
            callable.push((name, map(fields)));
            continue;
        }
        let stage = stage(function.resolved.convention);
        fields.push((".entry_point", format!("_amdgpu_{}_main", stage.name).into()));
        fields.extend([
            (".entry_point_symbol", name.into()),
            (".scratch_memory_size", stack.next_multiple_of(16).into()),
        ]);
        fields.extend(
            Some(descriptor.group_segment_fixed_size)
                .filter(|&bytes| bytes > 0)
                .map(|bytes| (".lds_size", bytes.into())),
        );
        stages.insert(format!(".{}", stage.name), map(fields));
        let [first, second] = resource_registers(program, function);
        registers.extend(
            [(stage.resources, first), (stage.resources + 4, second)].into_iter().chain(pixel_inputs(function)),
        );
        if let Some((register, bit)) = stage.wave32.filter(|_| descriptor.wavefront_size32) {
            *registers.entry(register).or_default() |= bit;
        }
    }
    let mut registers: BTreeMap<u32, u32> =
        registers.into_iter().map(|(address, value)| (address / 4, value)).collect();
    program
        .interface
        .pal_registers
        .iter()
        .for_each(|&(register, value)| *registers.entry(register).or_default() |= value);
    let registers = registers.into_iter().map(|(register, value)| (register.into(), value.into()));
    let mut pipeline = vec![(".registers", Value::Map(registers.collect()))];
    let stages: Vec<_> = stages.iter().map(|(name, fields)| (name.as_str(), fields.clone())).collect();
    let lists = [(".hardware_stages", stages), (".shader_functions", callable)];
    pipeline
        .extend(lists.into_iter().filter(|(_, entries)| !entries.is_empty()).map(|(key, entries)| (key, map(entries))));
    let mut tree = map(vec![("amdpal.pipelines", Value::Array(vec![map(pipeline)]))]);
    if !program.interface.pal_metadata.is_empty() {
        let given =
            decode_tree(&program.interface.pal_metadata).map_err(|error| Diagnostic::invalid(error.to_string()))?;
        if given["amdpal.version"][0].as_u64().is_some_and(|major| major >= 3) {
            return Err(Diagnostic::unsupported("version 3 of PAL's metadata is not supported"));
        }
        merge(&mut tree, given, false);
    }
    Ok(encode_tree(tree))
}

/// Adds what the front end said to what the code says. Both may set bits of one register; elsewhere the code is right.
fn merge(ours: &mut Value, given: Value, is_register: bool) {
    match (ours, given) {
        (Value::Map(entries), Value::Map(given)) => {
            let own = entries.len();
            for (key, value) in given {
                match entries[..own].iter_mut().find(|(known, _)| *known == key) {
                    Some((_, known)) => merge(known, value, key.is_number()),
                    None => entries.push((key, value)),
                }
            }
        }
        (Value::Array(items), Value::Array(given)) => {
            let mut given = given.into_iter();
            items.iter_mut().zip(&mut given).for_each(|(item, value)| merge(item, value, false));
            items.extend(given);
        }
        (ours, given) if is_register => *ours = (ours.as_u64().unwrap_or(0) | given.as_u64().unwrap_or(0)).into(),
        _ => {}
    }
}
