#![no_main]

//! Imports an archive, then has the compiler read its entries. Digests keep chance damage from getting that far, so
//! this also writes entries with a right digest round a damaged value, as a faulty peer would.
//!
//! No panic may come from decoding a record, or leave the engine. The stages trust the values that they are given, so
//! they may trip on one, but the engine must then answer all the same.

use std::backtrace::Backtrace;
use std::sync::LazyLock;

use amdc_queries::{Engine, Job, Options, Source, Store, TargetChoice};
use libfuzzer_sys::fuzz_target;

fn engine() -> (tempfile::TempDir, Engine) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 16 << 20).unwrap();
    (folder, Engine::new(store, 0, None))
}

struct Setting {
    _folder: tempfile::TempDir,
    engine: Engine,
    job: Job,
    source: Source,
    /// What compiling the source stores.
    entries: Vec<([u8; 32], Vec<u8>)>,
    header: Vec<u8>,
}

static SETTING: LazyLock<Setting> = LazyLock::new(|| {
    // libFuzzer's hook would abort at each panic. It aborts for one that is not caught anyway.
    let report_finding = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if Backtrace::force_capture().to_string().contains("postcard") {
            report_finding(panic);
        } else {
            eprintln!("{panic}");
        }
    }));
    let ((_folder, engine), mut archive) = (engine(), Vec::new());
    let targets = TargetChoice::expand(&["gfx1030".to_owned()]).unwrap();
    let job = Job { label: b"file".to_vec(), explain: true, ..Job::new(targets, Options::default()) };
    let source = Source::new(include_bytes!("../../examples/saxpy.ll").to_vec());
    engine.compile(&job, &source, &Default::default()).result.unwrap();
    engine.store().export(&mut archive).unwrap();
    let (header, mut rest) = archive.split_at(archive.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let mut entries = Vec::new();
    while let Some((key, after)) = rest.split_first_chunk() {
        let (length, after) = after.split_first_chunk().unwrap();
        let (value, after) = after.split_at(u64::from_le_bytes(*length) as usize);
        entries.push((*key, value.to_vec()));
        rest = &after[32..];
    }
    Setting { _folder, engine, job, source, entries, header: header.to_vec() }
});

fuzz_target!(|data: &[u8]| {
    let Setting { engine, job, source, entries, header, .. } = &*SETTING;
    let import = |entries: &[u8]| engine.store().import(&[header, entries].concat()[..]);
    let put = |key: &[u8; 32], value: &[u8]| {
        let length = (value.len() as u64).to_le_bytes();
        import(&[&key[..], &length, value, blake3::keyed_hash(key, value).as_bytes()].concat()).unwrap();
    };
    drop(import(data));
    // Content is named by its digest, so only records can be wrong.
    let records: Vec<_> = entries.iter().filter(|(key, value)| blake3::hash(value) != *key).collect();
    let Some((&choice, damage)) = data.split_first() else { return };
    let (key, right) = records[usize::from(choice) % records.len()];
    let mut wrong: Vec<u8> = right.iter().zip(damage.iter().chain([0].iter().cycle())).map(|(a, b)| a ^ b).collect();
    wrong.extend(damage.iter().skip(right.len()));
    put(key, &wrong);
    engine.compile(job, source, &Default::default()).result.unwrap();
    drop(engine.look_up(&Job { explain: false, ..job.clone() }, &source.digest()));
    drop(engine.accept(job, &blake3::hash(b"another file"), &[Some(damage.to_vec().into())]));
    put(key, right);
});
