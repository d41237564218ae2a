//! Mutates text by its words and lines, which leaves it valid far more often than a change of bytes does.

use std::ops::Range;

use fastrand::Rng;

/// A word may be replaced by any other of its family.
const FAMILIES: &[&str] = &[
    "i1 i8 i16 i24 i32 i64 i128 i129 i1024",
    "half bfloat float double",
    "s1 s8 s16 s32 s64 s96 s128 p0 p1 p3 p5",
    "0 1 2 3 4 5 6 7 8 16 31 32 33 63 64 255 256 4095 65536 -1 2147483647 -2147483648 undef poison",
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "zext sext trunc bitcast fpext fptrunc fptosi uitofp inttoptr ptrtoint addrspacecast",
    "eq ne ult sle ugt sge",
    "unordered monotonic acquire release acq_rel seq_cst",
    "xchg nand max umin fmax fmin uinc_wrap udec_wrap",
    "inreg zeroext signext noundef noalias",
    "amdgpu_kernel amdgpu_ps amdgpu_vs amdgpu_gs amdgpu_hs amdgpu_cs amdgpu_gfx amdgpu_cs_chain fastcc",
    "amdhsa amdpal mesa3d",
];

/// For `fuzz_mutator!`. The last byte stays last, since it may choose the target.
pub fn mutate(data: &mut [u8], size: usize, limit: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let changed = data[..size].split_last().filter(|_| random.u32(..4) != 0).and_then(|(last, text)| {
        let changed = change(str::from_utf8(text).ok()?, &mut random)?;
        Some([changed.as_bytes(), &[if random.u32(..8) == 0 { random.u8(..) } else { *last }]].concat())
    });
    match changed.filter(|changed| changed.len() <= limit) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, limit),
    }
}

fn change(text: &str, random: &mut Rng) -> Option<String> {
    if random.u32(..4) == 0 {
        let mut lines: Vec<&str> = text.split('\n').collect();
        let [from, to] = [(); 2].map(|()| random.usize(..lines.len()));
        match random.u32(..3) {
            0 => drop(lines.remove(from)),
            1 => lines.swap(from, to),
            _ => lines.insert(to, lines[from]),
        }
        return Some(lines.join("\n"));
    }
    let words = words(text);
    let place = random.choice(&words)?;
    let old = &text[place.clone()];
    let new = match FAMILIES.iter().find(|family| family.split(' ').any(|word| word == old)) {
        Some(family) => random.choice(family.split(' ').collect::<Vec<_>>())?,
        None if old.starts_with('%') && random.u32(..3) == 0 => random.choice(["0", "undef", "zeroinitializer"])?,
        None => {
            let alike = words.iter().map(|word| &text[word.clone()]).filter(|word| word[..1] == old[..1]);
            random.choice(alike.collect::<Vec<_>>())?
        }
    };
    let is_everywhere = random.bool() && !old.starts_with('%');
    let mut changed = text.to_owned();
    for word in words.iter().rev().filter(|&word| word == place || (is_everywhere && text[word.clone()] == *old)) {
        changed.replace_range(word.clone(), new);
    }
    Some(changed)
}

fn words(text: &str) -> Vec<Range<usize>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@_.-".contains(byte);
    let mut start = 0;
    let runs = text.as_bytes().chunk_by(|a, b| is_letter(a) == is_letter(b)).map(|run| {
        start += run.len();
        start - run.len()..start
    });
    runs.filter(|run| is_letter(&text.as_bytes()[run.start])).collect()
}
