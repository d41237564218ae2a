#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| {
    let Ok(module) = amdc_mir::parse(data).inspect_err(amdc_fuzz::refused) else { return };
    module.functions.iter().for_each(|function| _ = function.body.verify());
});

fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    amdc_fuzz::text::mutate(data, size, limit, seed)
});
