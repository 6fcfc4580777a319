use super::*;
use crate::ir::{Api, Argument, ArgumentKind, Binding, Descriptor, Dimension, ImageAction, ImageOp, Signature, Space};
use crate::isa::Descriptors;

fn launch(fields: &str) -> Launch {
    parse_launches(&format!(r#"{{"kernel": "k", {fields}}}"#)).unwrap().remove(0)
}

fn with_args(args: &str) -> Launch {
    launch(&format!(r#""global_size": [4], "args": [{args}]"#))
}

fn signature(api: Api, kinds: &[ArgumentKind]) -> Signature {
    let argument = |(&kind, index): (&ArgumentKind, u32)| Argument {
        name: String::new(),
        kind,
        offset: 32 * index,
        size: kind.size().unwrap_or(4),
        align: 16,
        restrict: false,
        read_only: false,
    };
    let arguments = kinds.iter().zip(0..).map(argument).collect();
    Signature { arguments, ..Signature::new("k", api) }
}

#[test]
fn numbers_and_hex_give_the_same_bytes() {
    let numbers = with_args(r#"{"type": "f16", "buffer": [1, -2.0, "inf"]}, {"type": "i8", "value": [-1, 127]}"#);
    assert_eq!(numbers, with_args(r#"{"type": "f16", "buffer": "003c00C0007c"}, {"type": "i8", "value": "ff7f"}"#));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = "[{\"kernel\": \"k\",\n\"global_size\": [1]}]\n";
    assert_eq!(
        parse_launches(&format!("\u{feff}\r\n\t{}", text.replace('\n', "\r\n"))),
        Ok(parse_launches(text).unwrap())
    );
}

#[test]
fn a_bad_argument_is_refused_with_its_line() {
    for (arg, problem) in [
        (r#"{"type": "u8", "value": [256]}"#, "element 0: 256 is no u8"),
        (r#"{"type": "i32", "value": [1.5]}"#, "1.5 is no i32"),
        (r#"{"type": "u32", "buffer": "0011"}"#, "2 bytes are no whole number"),
        (r#"{"buffer": [1]}"#, "needs a `type`"),
        (r#"{"type": "u8", "buffer": [1], "value": [1]}"#, "exactly one of"),
        (r#"{"type": "u8", "buffer": [1], "expect": [1, 2]}"#, "`expect` has 2 elements"),
        (r#"{"type": "u8", "bufer": [1]}"#, "unknown field `bufer`"),
    ] {
        let text = format!("{{\"kernel\": \"k\", \"global_size\": [1],\n\"args\": [{arg}]}}");
        let error = parse_launches(&text).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("line 2"), "{error}");
    }
}

#[test]
fn expectations_allow_their_tolerance_and_no_more() {
    let misses = |expectation: &str| {
        let launch = with_args(&format!(r#"{{"type": "f32", "buffer": [1.0000002, "nan", 7], {expectation}}}"#));
        let bytes = launch.args[0].content.buffer().unwrap().take_bytes().unwrap();
        Outcome { buffers: vec![(0, bytes)], ..Outcome::default() }.misses(&launch)
    };
    assert!(misses(r#""expect": [1, "-nan", null], "ulp": 2"#).is_empty());
    assert!(misses(r#""expect": [1, null, 7.5], "abs": 0.5"#).is_empty());
    assert_eq!(
        misses(r#""expect": [1, 0, 7], "ulp": 1"#),
        ["argument 0: element 0 is 1.0000002, not 1.0 (2 of 3 elements differ)"]
    );
}

#[test]
fn a_group_of_our_choice_divides_the_grid() {
    let grid = |fields| Grid::new(&signature(Api::OpenCl, &[]), &launch(fields));
    assert_eq!(grid(r#""global_size": [21, 10]"#).unwrap().local_size, [21, 2, 1]);
    let ragged = grid(r#""global_size": [5], "local_size": [4]"#).unwrap();
    assert_eq!(
        (0..ragged.group_count()).map(|number| ragged.work_items(ragged.group(number)).count()).collect::<Vec<_>>(),
        [4, 1]
    );
    assert!(ragged.require_whole_groups().is_err());
    assert!(grid(r#""global_size": [512], "local_size": [512]"#).unwrap_err().to_string().contains("allows 1 to 256"));
}

#[test]
fn a_buffer_straddles_a_carry_and_nothing_lies_around_it() {
    let mut memory = Memory::default();
    let region = memory.allocate("a", vec![0; 1024]).unwrap();
    let first = memory.address(region);
    let last = memory.address(region) + 1023;
    assert_eq!((first >> 32) + 1, last >> 32);
    assert_eq!(memory.load(first - 1, 1), Err("reads before the start of a".into()));
    assert_eq!(memory.store(last, &[0; 2]), Err("writes past the end of a".into()));
    assert!(memory.load(last - (1 << 32), 1).unwrap_err().contains("in no buffer"));
    memory.store(first + 5, &[1]).unwrap();
    assert_eq!([memory.is_written(first, 4), memory.is_written(first + 4, 4)], [false, true]);
}

#[test]
fn local_arguments_follow_the_kernels_own_variables() {
    let signature = signature(Api::OpenCl, &[ArgumentKind::Pointer(Space::Local); 2]);
    let dispatch = Dispatch::new(
        &signature,
        &with_args(r#"{"local_bytes": 5}, {"local_bytes": 8}"#),
        20,
        crate::isa::Descriptors::GFX11,
    )
    .unwrap();
    assert_eq!((dispatch.arguments[0], dispatch.arguments[32], dispatch.local_bytes), (32, 48, 56));
    let greedy = Dispatch::new(
        &signature,
        &with_args(r#"{"local_bytes": 4294967295}, {"local_bytes": 8}"#),
        0,
        crate::isa::Descriptors::GFX11,
    );
    assert!(greedy.unwrap().require_local_memory(0, 64 << 10).unwrap_err().to_string().contains("may have 65536"));
}

#[test]
fn vulkan_arguments_go_by_binding() {
    let signature =
        signature(Api::Vulkan, &[ArgumentKind::Value, ArgumentKind::Buffer(Binding { set: 1, binding: 2 })]);
    let unused = r#"{"type": "u8", "buffer": [0], "binding": 2}"#;
    let constants = r#"{"type": "u32", "value": [9]}"#;
    let used = r#"{"type": "u8", "buffer": [1, 2, 3], "set": 1, "binding": 2}"#;
    let dispatch = Dispatch::new(
        &signature,
        &with_args(&format!("{unused}, {used}, {constants}")),
        0,
        crate::isa::Descriptors::GFX11,
    )
    .unwrap();
    // A descriptor's size is rounded up to whole words.
    assert_eq!((dispatch.arguments[0], dispatch.arguments[40]), (9, 4));
    let missing =
        Dispatch::new(&signature, &with_args(&format!("{unused}, {constants}")), 0, crate::isa::Descriptors::GFX11);
    assert_eq!(missing.err().unwrap().to_string(), "the shader uses set 1, binding 2, which no argument gives");
}

#[test]
fn an_array_has_null_descriptors_in_its_gaps_and_after_its_end() {
    let signature = signature(Api::Vulkan, &[ArgumentKind::Array(Descriptor::Buffer, Binding { set: 0, binding: 1 })]);
    let element = |index: u32| format!(r#"{{"type": "u32", "buffer": [7], "binding": 1, "element": {index}}}"#);
    let dispatch =
        Dispatch::new(&signature, &with_args(&[element(2), element(0)].join(", ")), 0, crate::isa::Descriptors::GFX11)
            .unwrap();
    let [address, count] = [0, 1].map(|index| u64::from_le_bytes(dispatch.arguments.as_chunks().0[index]));
    let sizes = dispatch.memory.load(address, 64).unwrap().iter().skip(8).step_by(16).copied();
    assert_eq!((count, Vec::from_iter(sizes)), (3, vec![4, 0, 4, 0]));

    let twice =
        Dispatch::new(&signature, &with_args(&[element(2), element(2)].join(", ")), 0, crate::isa::Descriptors::GFX11);
    assert_eq!(twice.err().unwrap().to_string(), "arguments 0 and 1 both give set 0, binding 1, element 2");
    let refusal = |arg: &str| {
        parse_launches(&format!(r#"{{"kernel": "k", "global_size": [1], "args": [{arg}]}}"#)).unwrap_err().to_string()
    };
    assert!(refusal(&element(u32::MAX)).contains("below the limit of 1048576"));
    assert!(refusal(r#"{"null": true, "element": 1}"#).contains("`element` needs a `binding`"));
}

#[test]
fn texels_convert_by_their_formats() {
    let floats = |texel: [f32; 4]| texel.map(f32::to_bits);
    for (name, texel, bytes) in [
        ("rgba8", floats([0.0, 1.0, 0.2, 1.0]), &[0, 255, 51, 255][..]),
        ("rg8_snorm", floats([-1.0, 1.0, 0.0, 1.0]), &[0x81, 0x7f]),
        ("r16f", floats([-2.0, 0.0, 0.0, 1.0]), &[0, 0xc0]),
        ("r8i", [-3i32 as u32, 0, 0, 1], &[0xfd]),
        ("r11f_g11f_b10f", floats([1.0, 2.0, 0.5, 1.0]), &(0x3c0u32 | 0x400 << 11 | 0x1c0 << 22).to_le_bytes()),
        ("rgb10_a2ui", [1, 2, 3, 2], &(1u32 | 2 << 10 | 3 << 20 | 2 << 30).to_le_bytes()),
    ] {
        let format = TexelFormat::named(name).unwrap();
        assert_eq!(&format.encode(texel)[..format.bytes()], bytes, "{name}");
        assert_eq!(format.select(format.decode(bytes), format.selectors()), texel, "{name}");
    }
    assert_eq!(TexelFormat::named("rgba8").unwrap().encode(floats([-1.0, 7.0, f32::NAN, 0.5]))[..4], [0, 255, 0, 128]);
}

/// An image of floats that count from 1.
fn counting(size: &[u32], layers: Option<u32>) -> (Texture, Memory) {
    let mut memory = Memory::default();
    let count = size.iter().product::<u32>() * layers.unwrap_or(1);
    let bytes = (1..=count).flat_map(|number| (number as f32).to_le_bytes()).collect();
    let region = memory.allocate_aligned("image", bytes, IMAGE_ALIGNMENT).unwrap();
    let image = Image { size: size.into(), format: "r32f".into(), layers, levels: 1, cube: false, texel_buffer: false };
    (Texture::new(&image, memory.address(region), 4 * count as usize).unwrap(), memory)
}

#[test]
fn a_descriptor_holds_its_image() {
    for (size, layers) in [(&[7][..], None), (&[7], Some(2)), (&[9, 3], None), (&[5, 3], Some(2)), (&[2, 3, 4], None)] {
        let (texture, memory) = counting(size, layers);
        assert_eq!(
            Texture::of_words(&texture.words(Descriptors::GFX11).unwrap(), texture.dimension, Descriptors::GFX11),
            Ok(texture)
        );
        let last = texture.extents.map(|extent| extent - 1);
        let count = texture.extents.iter().product::<u32>();
        assert_eq!(texture.load(&memory, last, 0).unwrap()[0], (count as f32).to_bits());
        assert_eq!(texture.load(&memory, [size[0], 0, 0], 0), Ok([0, 0, 0, 1f32.to_bits()]));
    }
    let words = counting(&[4], None).0.words(Descriptors::GFX11).unwrap();
    assert_eq!(
        Texture::of_words(&words, Dimension::D2, Descriptors::GFX11),
        Err("takes a 2d image, and was given a 1d one".into())
    );
}

#[test]
fn samplers_address_and_filter_as_opencl_says() {
    let (texture, memory) = counting(&[4], None);
    let row = |address, filter, positions: [f32; 4]| {
        let sampler =
            Sampler { normalized: true, address, filter, min_filter: None, mipmap: Mipmap::None, compare: None };
        let op = ImageOp::new(ImageAction::Sample, Dimension::D1, 1);
        let sample = |at: f32| {
            Sampling::from(sampler).access(op, (&texture, &memory), &[at.to_bits()], || Err("no quad".into()))
        };
        positions.map(|at| f32::from_bits(sample(at / 4.0).unwrap().0[0]))
    };
    let around = [-1.5, 0.999, 4.5, 5.5];
    assert_eq!(row(AddressMode::ClampToEdge, Filter::Nearest, around), [1.0, 1.0, 4.0, 4.0]);
    assert_eq!(row(AddressMode::ClampToBorder, Filter::Nearest, around), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(row(AddressMode::Repeat, Filter::Nearest, around), [3.0, 1.0, 1.0, 2.0]);
    assert_eq!(row(AddressMode::MirroredRepeat, Filter::Nearest, around), [2.0, 1.0, 4.0, 3.0]);
    assert_eq!(row(AddressMode::Repeat, Filter::Linear, [0.0, 0.5, 1.25, 3.75]), [2.5, 1.0, 1.75, 3.25]);
}

fn print(format: &str, record: &[u32]) -> crate::Result<String> {
    let mut buffer = printf_buffer();
    let bytes: Vec<u8> = [1].iter().chain(record).flat_map(|word: &u32| word.to_le_bytes()).collect();
    buffer[..4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
    buffer[8..][..bytes.len()].copy_from_slice(&bytes);
    printed(&[format.into()], &buffer)
}

#[test]
fn printf_formats_as_c_does_and_spreads_vectors() {
    let text = u32::from_le_bytes(*b"hi\0\0");
    let half = 0.5f32.to_bits();
    for (format, record, expected) in [
        (r"1:2:4:4:%+05d\72 %#x 100%%\n", &[-7i32 as u32, 255][..], "-0007: 0xff 100%\n"),
        ("1:3:4:4:8:%-3s|%c|%lu", &[text, 65, 0, 1], "hi |A|4294967296"),
        ("1:2:4:8:%g %.2e", &[half, 0, 0x4059_0000], "0.5 1.00e+02"),
        ("1:2:16:4:%.1v3hlf %v4hhd", &[half, 0, half, 9, 0xff03_0201], "0.5,0.0,0.5 1,2,3,-1"),
    ] {
        assert_eq!(print(format, record).as_deref(), Ok(expected));
    }
    assert!(print("1:0:%d", &[]).unwrap_err().to_string().contains("too few arguments"));
    assert!(print("1:1:4:%999999999d", &[1]).unwrap_err().to_string().contains("at most 4 digits"));
}

#[test]
fn whole_numbers_may_have_a_point() {
    let text = r#"{"kernel": "k", "global_size": [64.0], "global_offset": [18446744073709551615], "args": [
        {"type": "i8", "buffer": [-3.0], "set": 1.0, "binding": 2.0, "image": {"size": [1.0], "format": "r8i"}},
        {"local_bytes": 16.0}]}"#;
    assert_eq!(parse_launches(text).unwrap(), parse_launches(&text.replace(".0", "")).unwrap());
    for (from, to, wanted) in [
        ("64.0", "64.5", "64.5"),
        ("-3.0", "-3.5", "-3.5 is no i8"),
        ("-3.0", "NaN", r#"write "nan""#),
        ("-3.0", "-Infinity", r#"write "nan""#),
        ("-3.0", "// none", "no comments"),
    ] {
        let message = parse_launches(&text.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(wanted) && message.contains("line "), "{message}");
    }
}
