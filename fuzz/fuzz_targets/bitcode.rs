#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|data: &[u8]| -> Corpus {
    if !data.starts_with(b"BC") && !data.starts_with(b"\xde\xc0") {
        return Corpus::Reject;
    }
    amdc_fuzz::check_llvm(amdc_llvm::parse(data));
    Corpus::Keep
});
