#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| amdc_fuzz::check_llvm(amdc_llvm::parse(data)));

fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    amdc_fuzz::text::mutate(data, size, limit, seed)
});
