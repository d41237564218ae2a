#![no_main]

use amdc_emulator::{Argument, Launch, Options};
use amdc_object::ElfFile;
use amdc_target::Target;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    let Ok(file) = ElfFile::parse(data) else { return };
    let Ok(target) = Target::from_elf_flags(file.object.header.flags) else { return };
    let wave = file.wave_size(target);
    amdc_asm::disassemble(&file, target, wave, false);
    for (_, function, traits) in amdc_verify::functions(&file, target, wave) {
        drop(amdc_verify::verify(&function, &traits));
    }
    let lines = file.lines().unwrap_or_default();
    for symbol in &file.object.symbols {
        _ = lines.at(&file, symbol, 4);
    }
    let Some(kernel) = file.kernels().next() else { return };
    let launch = Launch {
        kernel: kernel.name.to_owned(),
        global_size: [4, 1, 1],
        local_size: [4, 1, 1],
        dynamic_lds: 0,
        args: vec![Argument::Buffer(vec![1; 1024]); 2],
    };
    drop(amdc_emulator::run(data, &launch, Options { step_limit: 500, ..Options::default() }));
});
