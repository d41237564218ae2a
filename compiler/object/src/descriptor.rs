//! The 64-byte kernel descriptor, and its `.amdhsa_*` directives.
//!
//! One table gives each plain field its bits, its directive and the chips that have it, and so drives encoding,
//! decoding, printing and assembling. Register counts are stored in blocks, and are handled apart.

/// What the descriptor's format depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DescriptorLayout {
    /// The generation: 6 to 12.
    pub major: u8,
    /// VGPRs and AGPRs share one file, as on gfx90a and gfx942. These chips also preload kernel arguments.
    pub unified_accumulators: bool,
    pub architected_flat_scratch: bool,
    /// The target id leaves xnack on or unspecified, which reserves two SGPRs before GFX10.
    pub xnack: bool,
    /// The chip must always be given 96 SGPRs.
    pub sgpr_init_bug: bool,
    pub code_object_version: u8,
}

/// Why a directive was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DirectiveError {
    #[error("unknown .amdhsa_kernel directive")]
    Unknown,
    #[error("directive is not supported on this target")]
    NotOnTarget,
    #[error("value out of range")]
    OutOfRange,
}

trait Field: Copy {
    fn from_bits(bits: u32) -> Self;
}

impl Field for bool {
    fn from_bits(bits: u32) -> Self {
        bits != 0
    }
}

impl Field for u32 {
    fn from_bits(bits: u32) -> Self {
        bits
    }
}

// Indices of 32-bit words.
const ENTRY: usize = 4;
const RSRC3: usize = 11;
const RSRC1: usize = 12;
const RSRC2: usize = 13;
const SETUP: usize = 14;

macro_rules! descriptor {
    ($layout:ident; $($field:ident: $type:ty = $word:tt[$shift:literal, $width:expr], $name:expr, $present:expr;)*) => {
        /// A kernel descriptor. Fields that a generation lacks are ignored when encoding, and zero when decoded.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct KernelDescriptor {
            /// From the descriptor to the kernel's first instruction.
            pub entry_offset: i64,
            /// With unified accumulators, the AGPRs are included. Decoding rounds up to whole blocks.
            pub next_free_vgpr: u32,
            /// Without the special registers; see [`Self::total_sgprs`].
            pub next_free_sgpr: u32,
            /// Where the AGPRs start in a unified register file: a multiple of four, and at least four.
            pub accum_offset: u32,
            pub reserve_vcc: bool,
            pub reserve_flat_scratch: bool,
            $(pub $field: $type,)*
        }

        impl KernelDescriptor {
            fn write_fields(&self, $layout: DescriptorLayout, words: &mut [u32; 16]) {
                $(if $present { words[$word] |= (u32::from(self.$field) & mask($width)) << $shift; })*
            }

            fn read_fields(&mut self, $layout: DescriptorLayout, words: &[u32; 16]) {
                $(if $present { self.$field = Field::from_bits(words[$word] >> $shift & mask($width)); })*
            }

            fn field_directives(&self, $layout: DescriptorLayout) -> Vec<(&'static str, u32)> {
                let all = [$(($present, $name, u32::from(self.$field)),)*];
                all.into_iter().filter(|row| row.0).map(|(_, name, value)| (name, value)).collect()
            }

            fn set_field(&mut self, $layout: DescriptorLayout, name: &str, value: u32) -> Result<(), DirectiveError> {
                $(if name == $name {
                    check($present, value <= mask($width))?;
                    self.$field = Field::from_bits(value);
                    return Ok(());
                })*
                Err(DirectiveError::Unknown)
            }
        }
    };
}

descriptor! { layout;
    group_segment_fixed_size: u32 = 0[0, 32], "group_segment_fixed_size", true;
    private_segment_fixed_size: u32 = 1[0, 32], "private_segment_fixed_size", true;
    kernarg_size: u32 = 2[0, 32], "kernarg_size", true;
    user_sgpr_count: u32 = RSRC2[1, 5], "user_sgpr_count", true;
    private_segment_buffer: bool = SETUP[0, 1], "user_sgpr_private_segment_buffer", !layout.architected_flat_scratch;
    dispatch_ptr: bool = SETUP[1, 1], "user_sgpr_dispatch_ptr", true;
    queue_ptr: bool = SETUP[2, 1], "user_sgpr_queue_ptr", true;
    kernarg_segment_ptr: bool = SETUP[3, 1], "user_sgpr_kernarg_segment_ptr", true;
    dispatch_id: bool = SETUP[4, 1], "user_sgpr_dispatch_id", true;
    flat_scratch_init: bool = SETUP[5, 1], "user_sgpr_flat_scratch_init", !layout.architected_flat_scratch;
    kernarg_preload_length: u32 = SETUP[16, 7], "user_sgpr_kernarg_preload_length", layout.unified_accumulators;
    kernarg_preload_offset: u32 = SETUP[23, 9], "user_sgpr_kernarg_preload_offset", layout.unified_accumulators;
    private_segment_size: bool = SETUP[6, 1], "user_sgpr_private_segment_size", true;
    wavefront_size32: bool = SETUP[10, 1], "wavefront_size32", layout.major >= 10;
    uses_dynamic_stack: bool = SETUP[11, 1], "uses_dynamic_stack", layout.code_object_version >= 5;
    enable_private_segment: bool = RSRC2[0, 1], layout.private_segment_directive(), true;
    workgroup_id_x: bool = RSRC2[7, 1], "system_sgpr_workgroup_id_x", true;
    workgroup_id_y: bool = RSRC2[8, 1], "system_sgpr_workgroup_id_y", true;
    workgroup_id_z: bool = RSRC2[9, 1], "system_sgpr_workgroup_id_z", true;
    workgroup_info: bool = RSRC2[10, 1], "system_sgpr_workgroup_info", true;
    workitem_id: u32 = RSRC2[11, 2], "system_vgpr_workitem_id", true;
    float_round_mode_32: u32 = RSRC1[12, 2], "float_round_mode_32", true;
    float_round_mode_16_64: u32 = RSRC1[14, 2], "float_round_mode_16_64", true;
    float_denorm_mode_32: u32 = RSRC1[16, 2], "float_denorm_mode_32", true;
    float_denorm_mode_16_64: u32 = RSRC1[18, 2], "float_denorm_mode_16_64", true;
    dx10_clamp: bool = RSRC1[21, 1], "dx10_clamp", layout.major < 12;
    ieee_mode: bool = RSRC1[23, 1], "ieee_mode", layout.major < 12;
    fp16_overflow: bool = RSRC1[26, 1], "fp16_overflow", layout.major >= 9;
    tg_split: bool = RSRC3[16, 1], "tg_split", layout.unified_accumulators;
    workgroup_processor_mode: bool = RSRC1[29, 1], "workgroup_processor_mode", layout.major >= 10;
    memory_ordered: bool = RSRC1[30, 1], "memory_ordered", layout.major >= 10;
    forward_progress: bool = RSRC1[31, 1], "forward_progress", layout.major >= 10;
    shared_vgpr_count: u32 = RSRC3[0, 4], "shared_vgpr_count", matches!(layout.major, 10 | 11);
    inst_pref_size: u32 = RSRC3[4, if layout.major == 11 { 6 } else { 8 }], "inst_pref_size", layout.major >= 11;
    round_robin_scheduling: bool = RSRC1[21, 1], "round_robin_scheduling", layout.major >= 12;
    exception_invalid_op: bool = RSRC2[24, 1], "exception_fp_ieee_invalid_op", true;
    exception_denorm_src: bool = RSRC2[25, 1], "exception_fp_denorm_src", true;
    exception_div_zero: bool = RSRC2[26, 1], "exception_fp_ieee_div_zero", true;
    exception_overflow: bool = RSRC2[27, 1], "exception_fp_ieee_overflow", true;
    exception_underflow: bool = RSRC2[28, 1], "exception_fp_ieee_underflow", true;
    exception_inexact: bool = RSRC2[29, 1], "exception_fp_ieee_inexact", true;
    exception_int_div_zero: bool = RSRC2[30, 1], "exception_int_div_zero", true;
}

fn mask(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

fn check(on_target: bool, in_range: bool) -> Result<(), DirectiveError> {
    match (on_target, in_range) {
        (false, _) => Err(DirectiveError::NotOnTarget),
        (_, false) => Err(DirectiveError::OutOfRange),
        _ => Ok(()),
    }
}

impl DescriptorLayout {
    fn private_segment_directive(self) -> &'static str {
        if self.architected_flat_scratch {
            "enable_private_segment"
        } else {
            "system_sgpr_private_segment_wavefront_offset"
        }
    }

    fn can_reserve_flat_scratch(self) -> bool {
        self.major >= 7 && !self.architected_flat_scratch
    }

    fn addressable_sgprs(self) -> u32 {
        match self.major {
            ..8 => 104,
            8 | 9 => 102,
            10.. => 106,
        }
    }
}

impl KernelDescriptor {
    pub const SIZE: usize = 64;
    /// Where [`Self::entry_offset`] lies, for its relocation.
    pub const ENTRY_OFFSET_POSITION: u64 = 4 * ENTRY as u64;

    /// What an `.amdhsa_kernel` block holds before its first directive, wave size and work-group mode aside.
    pub fn with_defaults(layout: DescriptorLayout) -> Self {
        Self {
            reserve_vcc: true,
            reserve_flat_scratch: layout.can_reserve_flat_scratch(),
            workgroup_id_x: true,
            float_denorm_mode_16_64: 3,
            dx10_clamp: layout.major < 12,
            ieee_mode: layout.major < 12,
            memory_ordered: layout.major >= 10,
            forward_progress: layout.major >= 10,
            ..Self::default()
        }
    }

    /// How many user SGPRs the enabled inputs take.
    pub fn implied_user_sgprs(&self) -> u32 {
        let pointers =
            [self.dispatch_ptr, self.queue_ptr, self.kernarg_segment_ptr, self.dispatch_id, self.flat_scratch_init];
        4 * u32::from(self.private_segment_buffer)
            + 2 * pointers.into_iter().map(u32::from).sum::<u32>()
            + u32::from(self.private_segment_size)
            + self.kernarg_preload_length
    }

    /// The SGPRs that a wave is given, VCC and the other special registers included.
    pub fn total_sgprs(&self, layout: DescriptorLayout) -> u32 {
        if layout.sgpr_init_bug { 96 } else { self.next_free_sgpr + self.special_sgprs(layout) }
    }

    fn special_sgprs(&self, layout: DescriptorLayout) -> u32 {
        match layout.major {
            7 if self.reserve_flat_scratch => 4,
            8 | 9 if self.reserve_flat_scratch || layout.architected_flat_scratch => 6,
            8 | 9 if layout.xnack => 4,
            _ => 2 * u32::from(self.reserve_vcc),
        }
    }

    fn vgpr_block(&self, layout: DescriptorLayout) -> u32 {
        if layout.unified_accumulators || (layout.major >= 10 && self.wavefront_size32) { 8 } else { 4 }
    }

    /// The `COMPUTE_PGM_RSRC1`, `2` and `3` registers.
    pub fn resource_registers(&self, layout: DescriptorLayout) -> [u32; 3] {
        let words = self.words(layout);
        [words[RSRC1], words[RSRC2], words[RSRC3]]
    }

    fn words(&self, layout: DescriptorLayout) -> [u32; 16] {
        let blocks = |count: u32, size: u32| count.max(1).div_ceil(size) - 1;
        let mut words = [0; 16];
        self.write_fields(layout, &mut words);
        words[ENTRY] = self.entry_offset as u32;
        words[ENTRY + 1] = (self.entry_offset >> 32) as u32;
        words[RSRC1] |= blocks(self.next_free_vgpr, self.vgpr_block(layout)) & mask(6);
        if layout.major < 10 {
            words[RSRC1] |= (blocks(self.total_sgprs(layout), 8) & mask(4)) << 6;
        }
        if layout.unified_accumulators {
            words[RSRC3] |= blocks(self.accum_offset, 4) & mask(6);
        }
        words
    }

    pub fn encode(&self, layout: DescriptorLayout) -> [u8; Self::SIZE] {
        let words = self.words(layout);
        std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
    }

    /// The result encodes to the same bytes, reserved bits aside.
    pub fn decode(bytes: &[u8; Self::SIZE], layout: DescriptorLayout) -> Self {
        let words: [u32; 16] = std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        let mut descriptor = Self { reserve_vcc: true, ..Self::default() };
        descriptor.read_fields(layout, &words);
        descriptor.entry_offset = (u64::from(words[ENTRY + 1]) << 32 | u64::from(words[ENTRY])) as i64;
        descriptor.next_free_vgpr = ((words[RSRC1] & mask(6)) + 1) * descriptor.vgpr_block(layout);
        if layout.unified_accumulators {
            descriptor.accum_offset = ((words[RSRC3] & mask(6)) + 1) * 4;
        }
        descriptor.next_free_sgpr = layout.addressable_sgprs();
        if layout.major < 10 {
            let total = ((words[RSRC1] >> 6 & mask(4)) + 1) * 8;
            descriptor.reserve_flat_scratch = total > 104 && layout.can_reserve_flat_scratch();
            descriptor.next_free_sgpr = descriptor.next_free_sgpr.min(total - descriptor.special_sgprs(layout));
        }
        descriptor
    }

    /// The lines of an `.amdhsa_kernel` block: each directive's name after `.amdhsa_`, and its value.
    pub fn directives(&self, layout: DescriptorLayout) -> Vec<(&'static str, u32)> {
        let mut lines = self.field_directives(layout);
        lines.extend([("next_free_vgpr", self.next_free_vgpr), ("next_free_sgpr", self.next_free_sgpr)]);
        if layout.unified_accumulators {
            lines.push(("accum_offset", self.accum_offset));
        }
        lines.push(("reserve_vcc", self.reserve_vcc.into()));
        if layout.can_reserve_flat_scratch() {
            lines.push(("reserve_flat_scratch", self.reserve_flat_scratch.into()));
        }
        lines
    }

    /// Applies one directive, named without `.amdhsa_`.
    pub fn set_directive(&mut self, layout: DescriptorLayout, name: &str, value: u64) -> Result<(), DirectiveError> {
        let value = u32::try_from(value).map_err(|_| DirectiveError::OutOfRange)?;
        match name {
            "next_free_vgpr" => {
                check(true, value <= if layout.unified_accumulators { 512 } else { 256 })?;
                self.next_free_vgpr = value;
            }
            "next_free_sgpr" => {
                check(true, layout.major >= 10 || value <= layout.addressable_sgprs())?;
                self.next_free_sgpr = value;
            }
            "accum_offset" => {
                check(layout.unified_accumulators, (4..=256).contains(&value) && value % 4 == 0)?;
                self.accum_offset = value;
            }
            "reserve_vcc" => {
                check(true, value <= 1)?;
                self.reserve_vcc = value != 0;
            }
            "reserve_flat_scratch" => {
                check(layout.can_reserve_flat_scratch(), value <= 1)?;
                self.reserve_flat_scratch = value != 0;
            }
            // The target id decides this one; the directive can only agree.
            "reserve_xnack_mask" => check(layout.major >= 8, value == u32::from(layout.xnack))?,
            _ => self.set_field(layout, name, value)?,
        }
        Ok(())
    }
}
