//! Small shaders in assembly, with values worked out from the Vulkan specification's formulas.

use amdc_emulator::Options;
use amdc_emulator::graphics::*;
use amdc_emulator::shader::{GLOBAL_TABLE, Grid, Memory, Shader, WaveInputs};

const TEXELS: u64 = 1 << 40;
const FLOATS: Format = Format(Channels::X32, Numeric::Float);
const TARGETS: [&str; 5] = ["gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1200"];

fn shader(target: &str, stage: &str, registers: &str, body: &str) -> Shader {
    let text = format!(
        ".globl main\n.type main,@function\nmain:\n{}\ns_endpgm\n.Lend:\n.size main, .Lend-main\n.amdgpu_pal_metadata\n\
         amdpal.pipelines: [{{.hardware_stages: {{{stage}: {{.entry_point_symbol: main, .lds_size: 512}}}},\n  \
         .registers: {{{registers}}}}}]\n.end_amdgpu_pal_metadata",
        body.replace(" / ", "\n")
    );
    let object = amdc_asm::assemble_file(text.as_bytes(), target.parse().unwrap(), None).unwrap();
    Shader::load(&object.to_code_object().unwrap()).unwrap()
}

/// Exports v8 to v11 after the body. `DIM(x)` stands for a dimension, where instructions have one.
fn pixel_shader(target: &str, body: &str) -> Shader {
    let (before, after) = body.split_once("DIM(").unwrap_or((body, ")"));
    let (dim, after) = after.split_once(')').unwrap();
    let dim = match dim {
        _ if target.len() == 7 && !dim.is_empty() => format!("dim:SQ_RSRC_IMG_{dim}"),
        "CUBE" | "2D_ARRAY" => "da".into(),
        _ => String::new(),
    };
    let export = if target == "gfx1200" { "export" } else { "exp" };
    let body = format!("{before}{dim}{after} / s_waitcnt 0 / {export} mrt0 v8, v9, v10, v11 done");
    // GFX12 lists each address register.
    let body =
        if target == "gfx1200" { body.replace("v[0:1]", "[v0, v1]").replace("v[0:2]", "[v0, v1, v2]") } else { body };
    shader(target, ".ps", "11274: 983055", &body)
}

/// Runs one quad, whose lanes have these VGPRs, and returns its first lane's export.
fn run(shader: &Shader, memory: &mut Memory, sgprs: &[u32], quad: &[[u32; 4]], attributes: &[Attribute]) -> [u32; 4] {
    let vgprs = quad.iter().map(|lanes| std::array::from_fn(|lane| lanes[lane % 4])).collect();
    let inputs = WaveInputs { sgprs: sgprs.into(), vgprs, exec: 1, attributes: attributes.into(), primitive_mask: 7 };
    let outputs = shader.run_wave(memory, &inputs, Options::default()).unwrap();
    assert!(outputs.exports[0].is_done && outputs.exports[0].target == ExportTarget::Colour(0));
    outputs.exports[0].channels.map(|lanes| lanes.unwrap()[0])
}

/// Each texel of the image holds its own number, counting through the layout.
fn sample(target: &str, body: &str, image: Image, sampler: Sampler, quad: &[[f32; 4]]) -> [f32; 4] {
    let (shader, mut memory) = (pixel_shader(target, body), Memory::default());
    let texels = (0..image.bytes() / 4).flat_map(|index| (index as f32).to_le_bytes()).collect();
    memory.map(TEXELS, texels, "the image".into(), false);
    let sgprs = [&image.descriptor(shader.isa)[..], &sampler.descriptor(shader.isa)].concat();
    let quad: Vec<_> = quad.iter().map(|lanes| lanes.map(f32::to_bits)).collect();
    run(&shader, &mut memory, &sgprs, &quad, &[]).map(f32::from_bits)
}

fn plane() -> Image {
    Image::new(TEXELS, Dimension::Plane, FLOATS, [4, 4, 1], 3)
}

fn linear() -> Sampler {
    Sampler { magnify: Filter::Linear, minify: Filter::Linear, mip: Some(Filter::Linear), ..Sampler::default() }
}

#[test]
fn filters_blend_and_wrap() {
    for target in TARGETS {
        let body = "image_sample_lz v[8:11], v[0:1], s[0:7], s[8:11] dmask:0xf DIM(2D)";
        let at = |sampler, x: f32| sample(target, body, plane(), sampler, &[[x; 4], [0.375; 4]]);
        let wrapping = |wrap| Sampler { wrap: [wrap; 3], border: Border::OpaqueWhite, ..linear() };
        assert_eq!(at(Sampler::default(), 0.6), [6.0, 0.0, 0.0, 1.0]);
        assert_eq!(at(linear(), 0.5)[0], 5.5);
        let modes = [Wrap::Repeat, Wrap::Mirror, Wrap::ClampToEdge, Wrap::ClampToBorder];
        assert_eq!(modes.map(|wrap| at(wrapping(wrap), -0.375)[0]), [6.0, 5.0, 4.0, 1.0]);
    }
}

#[test]
fn a_quad_gives_the_level_of_detail() {
    // Two texels from lane to lane is level 1, whose first texel is the 16th. The only texel of level 2 is the 20th.
    let (x, y) = ([0.25, 0.75, 0.25, 0.75], [0.25, 0.25, 0.75, 0.75]);
    for target in TARGETS {
        let body = "image_sample v8, v[0:1], s[0:7], s[8:11] dmask:1 DIM(2D)";
        assert_eq!(sample(target, body, plane(), linear(), &[x, y])[0], 16.0);
        let body = "image_sample_b v8, v[0:2], s[0:7], s[8:11] dmask:1 DIM(2D)";
        assert_eq!(sample(target, body, plane(), linear(), &[[0.5; 4], x, y])[0], 18.0);
        let body = "image_get_lod v[8:9], v[0:1], s[0:7], s[8:11] dmask:3 DIM(2D)";
        assert_eq!(sample(target, body, plane(), Sampler { lod_bias: 2.0, ..linear() }, &[x, y])[..2], [2.0, 3.0]);
    }
}

#[test]
fn gathers_compare_and_move_by_offsets() {
    let body = "image_gather4_lz_o v[8:11], [v2, v0, v1], s[0:7], s[8:11] dmask:1 DIM(2D)";
    let quad = [[0.5; 4], [0.5; 4], [f32::from_bits(0x3f01); 4]];
    assert_eq!(sample("gfx1100", body, plane(), linear(), &quad), [6.0, 7.0, 3.0, 2.0]);
    let body = "image_sample_c_lz v8, v[0:2], s[0:7], s[8:11] dmask:1 DIM(2D)";
    let sampler = Sampler { compare: Compare::Less, ..linear() };
    assert_eq!(sample("gfx900", body, plane(), sampler, &[[9.5; 4], [0.5; 4], [0.5; 4]])[0], 0.25);
}

#[test]
fn cubes_have_no_seams() {
    // The right edge of +Z, whose upper right texel is the 17th, meets the left edge of +X.
    let cube = Image::new(TEXELS, Dimension::Cube, FLOATS, [2, 2, 6], 1);
    for target in TARGETS {
        let body = "image_sample_lz v8, v[0:2], s[0:7], s[8:11] dmask:1 DIM(CUBE)";
        assert_eq!(sample(target, body, cube, linear(), &[[2.0; 4], [1.25; 4], [4.0; 4]])[0], 8.5);
    }
}

#[test]
fn stores_and_loads_convert_through_the_format() {
    let format = Format(Channels::Xyzw8, Numeric::Unorm);
    let swizzle = Swizzle([Select::Z, Select::Y, Select::X, Select::W]);
    let image = Image { swizzle, ..Image::new(TEXELS, Dimension::Plane, format, [3, 2, 1], 1) };
    let data = [1.0f32, 0.2, -3.0, 0.6].map(|value| [value.to_bits(); 4]);
    for target in TARGETS {
        let mut memory = Memory::default();
        memory.map(TEXELS, vec![9; 24], "the image".into(), true);
        let address = if target == "gfx1200" { "[v4, v5]" } else { "v[4:5]" };
        let shader = pixel_shader(target, &format!("image_store v[0:3], {address}, s[0:7] dmask:0xf DIM(2D)"));
        run(&shader, &mut memory, &image.descriptor(shader.isa), &[&data[..], &[[2; 4], [1; 4]]].concat(), &[]);
        assert_eq!(memory.rest(TEXELS + 19), [9, 0, 51, 255, 153]);

        let shader = pixel_shader(target, "s_mov_b32 s4, 0 / buffer_load_format_xyzw v[8:11], v0, s[0:3], s4 idxen");
        let buffer = Buffer::typed(TEXELS, 6, format).descriptor(shader.isa);
        let mut load = |index| run(&shader, &mut memory, &buffer, &[[index; 4]], &[]).map(f32::from_bits);
        assert_eq!([load(5), load(6)], [[0.0, 0.2, 1.0, 0.6], [0.0; 4]]);
    }
}

#[test]
fn attributes_are_interpolated() {
    let attribute = Attribute::Smooth([1.0f32, 3.0, 9.0].map(|value| [0, value.to_bits(), 0, 0]));
    let weights = [0.5f32, 0.25].map(|weight| [weight.to_bits(); 4]);
    let old = "v_interp_p1_f32 v8, v0, attr0.y / v_interp_p2_f32 v8, v1, attr0.y";
    let new = "lds_param_load v2, attr0.y / v_interp_p10_f32 v8, v2, v0, v2 / v_interp_p2_f32 v8, v2, v1, v8";
    for (target, body) in [("gfx900", old), ("gfx1100", new)] {
        let shader = pixel_shader(target, &format!("s_mov_b32 m0, s0 / {body}"));
        assert_eq!(run(&shader, &mut Memory::default(), &[7], &weights, &[attribute])[0], 4f32.to_bits());
    }
}

#[test]
fn compute_groups_share_lds() {
    // Eight user SGPRs and the group's id. Each lane stores the number that the other wave left in LDS.
    let body = "v_lshlrev_b32 v1, 2, v0 / ds_write_b32 v1, v0 / s_waitcnt 0 / s_barrier / v_xor_b32 v2, 256, v1 / \
                ds_read_b32 v2, v2 / s_waitcnt 0 / v_lshl_add_u32 v1, s8, 9, v1 / buffer_store_dword v2, v1, s[4:7], 0 offen";
    let shader = shader("gfx1030", ".cs", "11794: 1, 11795: 144", body);
    let mut memory = Memory::default();
    memory.map(TEXELS, vec![0; 1024], "the results".into(), true);
    let user_sgprs = [[GLOBAL_TABLE, 0, 0, 0], Buffer::raw(TEXELS, 1020).descriptor(shader.isa)].concat();
    shader
        .dispatch(&mut memory, &Grid { groups: [2, 1, 1], local_size: [128, 1, 1], user_sgprs }, Options::default())
        .unwrap();
    let expected = (0..256).map(|item| if item == 255 { 0 } else { (item % 128u32) ^ 64 });
    assert_eq!(memory.rest(TEXELS), expected.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
}
