//! What a target means for a code object.

use amdc_target::{Setting, Target, WaveSize};

use crate::{DescriptorLayout, ElfFile, KernelDescriptor};

impl DescriptorLayout {
    pub fn of(target: Target, code_object_version: u8) -> Self {
        let processor = target.processor;
        Self {
            major: 6 + processor.generation() as u8,
            unified_accumulators: processor.has_unified_vgpr_file(),
            architected_flat_scratch: processor.has_architected_flat_scratch(),
            xnack: matches!(target.xnack, Setting::Any | Setting::On),
            sgpr_init_bug: processor.has_sgpr_init_bug,
            code_object_version,
        }
    }
}

impl KernelDescriptor {
    pub fn wave_size(&self) -> WaveSize {
        if self.wavefront_size32 { WaveSize::W32 } else { WaveSize::W64 }
    }

    /// How many SGPRs a wave may name, by a decoded descriptor. That cannot say whether VCC takes two of them.
    pub fn scalar_registers(&self, layout: DescriptorLayout) -> u32 {
        let may_lack_vcc = layout.major < 10 && !layout.xnack && !layout.architected_flat_scratch;
        self.next_free_sgpr + if may_lack_vcc { 2 } else { 0 }
    }

    /// How many VGPRs and AGPRs a wave may name. Where they have separate files, one count serves both.
    pub fn vector_registers(&self, layout: DescriptorLayout) -> (u32, u32) {
        let vgprs = if layout.unified_accumulators { self.accum_offset } else { self.next_free_vgpr }.min(256);
        (vgprs, if layout.unified_accumulators { self.next_free_vgpr.saturating_sub(vgprs) } else { vgprs })
    }
}

impl ElfFile {
    /// The likely wave size of its functions: its first kernel's, or else the processor's default.
    pub fn wave_size(&self, target: Target) -> WaveSize {
        let descriptor = self
            .kernels()
            .next()
            .map(|kernel| KernelDescriptor::decode(kernel.descriptor, DescriptorLayout::of(target, 5)));
        descriptor.map_or(target.processor.default_wave(), |descriptor| descriptor.wave_size())
    }
}
