#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| {
    let Some((text, target, wave)) = amdc_fuzz::with_target(data) else { return };
    let Ok(object) = amdc_asm::assemble_file(text, target, Some(wave)) else { return };
    drop((object.to_relocatable(), object.to_code_object()));
});

fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    amdc_fuzz::text::mutate(data, size, limit, seed)
});
