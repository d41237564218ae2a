use amdc_object::metadata::{self, ArgumentMetadata, HsaMetadata, KernelMetadata};
use amdc_object::*;

const RDNA2: DescriptorLayout = DescriptorLayout {
    major: 10,
    unified_accumulators: false,
    architected_flat_scratch: false,
    xnack: false,
    sgpr_init_bug: false,
    code_object_version: 5,
};

fn sample_metadata() -> HsaMetadata {
    let argument =
        ArgumentMetadata { size: 8, name: Some("n".into()), value_kind: "by_value".into(), ..Default::default() };
    let kernel = KernelMetadata { name: "k".into(), symbol: "k.kd".into(), args: vec![argument], ..Default::default() };
    HsaMetadata { kernels: vec![kernel], target: "amdgcn-amd-amdhsa--gfx1030".into(), version: [1, 2], printf: vec![] }
}

fn sample() -> Object {
    let mut object = Object::new(Header::hsa(5, 0x36));
    let mut define = |name: &str, section: &str, kind, align, size: u64| {
        let id = object.section_named(section, kind);
        let offset = object[id].align_to(align);
        match kind {
            SectionKind::Zeroed => object[id].zeroed_size += size,
            _ => object[id].data.resize((offset + size) as usize, 0),
        }
        let (binding, visibility) = (Binding::Global, Visibility::Protected);
        let place = Place::Section(id, offset);
        (
            id,
            object.add_symbol(Symbol { name: name.into(), place, size, kind: SymbolKind::Object, binding, visibility }),
        )
    };
    let (text, kernel) = define("k", ".text", SectionKind::Text, 256, 16);
    let (rodata, _) = define("k.kd", ".rodata", SectionKind::ReadOnly, 64, 64);
    let (data, _) = define("pointer", ".data", SectionKind::Data, 8, 8);
    let (_, counter) = define("counter", ".bss", SectionKind::Zeroed, 16, 32);
    object[rodata].relocations.push(Relocation { offset: 16, kind: RelocationKind::Rel64, symbol: kernel, addend: 16 });
    object[data].relocations.push(Relocation { offset: 0, kind: RelocationKind::Abs64, symbol: counter, addend: 4 });
    object[text].relocations.push(Relocation {
        offset: 4,
        kind: RelocationKind::GotPcRel32Lo,
        symbol: counter,
        addend: 0,
    });
    object.notes.push(Note::metadata(sample_metadata().encode()));
    object
}

#[test]
fn relocatable_file_reads_back() {
    assert_eq!(ElfFile::parse(&sample().to_relocatable()).unwrap().object, sample());

    let mut for_mesa = sample();
    for_mesa.header = Header { os_abi: OsAbi::Mesa3d, abi_version: 0, flags: 0x36 };
    for_mesa.sections[0].relocations[0].addend = -12;
    assert_eq!(ElfFile::parse(&for_mesa.to_relocatable()).unwrap().object, for_mesa);
}

#[test]
fn loaded_pointers_reach_their_symbols() {
    const BASE: u64 = 0x7000_0000_0000;
    let file = ElfFile::parse(&sample().to_code_object().unwrap()).unwrap();
    let image = file.load(BASE).unwrap();
    let address = |name| file.address_of(file.object.symbol_named(name).unwrap()).unwrap();
    let read = |at: u64| u64::from_le_bytes(image[at as usize..][..8].try_into().unwrap());

    let kernel = file.kernels().next().unwrap();
    let entry = KernelDescriptor::decode(kernel.descriptor, RDNA2).entry_offset;
    assert_eq!(kernel.descriptor_address.wrapping_add_signed(entry), address("k"));
    assert_eq!(address("k") % 256, 0);
    assert_eq!(read(address("pointer")), BASE + address("counter") + 4);
    assert_eq!(read(address("k") + 4 + read(address("k") + 4)), BASE + address("counter"));
    assert_eq!(image.len() as u64, address("counter") + 32);
    assert_eq!(file.hsa_metadata().unwrap(), sample_metadata());
}

#[test]
fn hidden_undefined_symbol_is_refused() {
    let mut object = sample();
    object.symbols[3].place = Place::Undefined;
    object.symbols[3].visibility = Visibility::Hidden;
    assert_eq!(object.to_code_object(), Err(Error::Undefined("counter".into())));
}

#[test]
fn damaged_files_never_panic() {
    let good = sample().to_code_object().unwrap();
    let mut refused = 0;
    for index in 0..good.len() {
        let mut bytes = good.clone();
        bytes[index] ^= 0xc1;
        let read =
            ElfFile::parse(&bytes).and_then(|file| Ok((file.kernels().count(), file.hsa_metadata()?, file.load(0)?)));
        refused += usize::from(read.is_err());
    }
    assert!(refused > 100);
}

#[test]
fn descriptor_has_the_documented_bits() {
    let descriptor = KernelDescriptor {
        kernarg_size: 8,
        next_free_vgpr: 9,
        user_sgpr_count: 6,
        private_segment_buffer: true,
        kernarg_segment_ptr: true,
        wavefront_size32: true,
        workgroup_processor_mode: true,
        float_denorm_mode_32: 3,
        ..KernelDescriptor::with_defaults(RDNA2)
    };
    assert_eq!(descriptor.resource_registers(RDNA2), [0xe0af_0001, 0x8c, 0]);
    assert_eq!(descriptor.encode(RDNA2)[56..58], [0x09, 0x04]);
}

#[test]
fn descriptor_survives_decoding_and_its_own_directives() {
    for (major, unified) in
        [(6, false), (7, false), (8, false), (9, false), (9, true), (10, false), (11, false), (12, false)]
    {
        let layout =
            DescriptorLayout { major, unified_accumulators: unified, architected_flat_scratch: major > 10, ..RDNA2 };
        for count in 1..=102 {
            let defaults = KernelDescriptor::with_defaults(layout);
            let bytes =
                KernelDescriptor { next_free_sgpr: count, next_free_vgpr: 2 * count, ..defaults }.encode(layout);
            let mut rebuilt = defaults;
            for (name, value) in KernelDescriptor::decode(&bytes, layout).directives(layout) {
                rebuilt.set_directive(layout, name, value.into()).unwrap();
            }
            assert_eq!(rebuilt.encode(layout), bytes, "GFX{major}, {count} registers");
        }
    }
}

#[test]
fn yaml_keeps_strings_that_look_like_other_types() {
    let bytes = sample_metadata().encode();
    let tree = metadata::decode_tree(&bytes).unwrap();
    assert!(
        metadata::to_yaml(&tree)
            .starts_with("---\namdhsa.kernels:\n  - .args:\n      - .name: !str \"n\"\n        .offset: 0\n")
    );
    assert_eq!(metadata::encode_tree(tree), bytes);
}
