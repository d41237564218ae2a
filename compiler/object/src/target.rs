//! What a target means for a code object.

use amdc_target::{Setting, Target};

use crate::DescriptorLayout;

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
