use bumpalo::Bump;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{parse, print};
use crate::ir::*;

/// Every construct, as the printer writes it.
const EVERYTHING: &str = r#"wfir 1

file "a \"b\".cl"
format "1:1:4:%d\n"
variable @table constant size 16 align 8 bytes "00ff" pointer 8 @"odd\nname" -4
variable @"odd\nname" global size 4 align 4
variable @twice#3 local size 64 align 16

function @twice(%0: 32, %1: 1) -> 32, 16 {
  slot $0 size 8 align 4
  %2 = address $0
  %3 = to_generic.private %2
  %4 = from_generic.local %3
  %5 = fma.32.nnan.contract %0, 0.1, -inf at 0:7
  %6 = ldexp.16 1.5, -3
  %7 = fadd.64.fast 1e300, 0x7ff8000000000001
  return %5, %6
}

function @twice#2() {
  unreachable
}

kernel @k(%a: 32, %b: global align 16 restrict read_only, %"": size 12 offset 32, %d: buffer 1 2, %e: local) vulkan flush_denormals local_size 8 4 1 max_local_size 64 {
  %0 = local_id.y
  %1 = argument.64 8
  %2, %3 = load.global.32 %1 align 8 volatile
  %4, %5 = call @twice(%2, true)
  call @twice#2()
  store.buffer.8 1, 2, 3, 4, %0, 255, 0
  jump block1(0, %3)
block1(%6: 64, %7: 32) no_unroll:
  %8 = address @twice#3
  %9 = atomic.compare_exchange.local.32.group %8, %7, 0x12345
  atomic.store.global.64.system %1, -1
  fence.device.acquire.release.local.global
  barrier
  %10 = ballot false
  %11 = first %9
  %12 = shuffle %11, 3
  %13 = reduce.fmin.32 %12 cluster 4
  %14 = clock
  %15 = undefined.1
  branch %15, block1(%14, %13), block2
block2:
  return
}
"#;

fn reprinted(text: &str) -> String {
    print(&parse(text, &Bump::new()).unwrap_or_else(|error| panic!("{error}")))
}

fn error(text: &str) -> String {
    parse(text, &Bump::new()).unwrap_err().to_string()
}

#[test]
fn every_construct_prints_as_it_was_parsed() {
    assert_eq!(reprinted(EVERYTHING), EVERYTHING);
}

#[test]
fn a_kernel_may_name_a_function_that_others_share() {
    let text = "wfir 1\n\nfunction @body() {\n  return\n}\n\nkernel @a() = @body\n\nkernel @b(%x: 8) = @body\n";
    assert_eq!(reprinted(text), text);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let saved = format!("\u{feff}\r\n{}", EVERYTHING.replace("  ", "\t").replace('\n', " ; note\r\n\r\n"));
    assert_eq!(reprinted(&saved), EVERYTHING);
    assert_eq!(reprinted(&saved.replace('\n', "")), EVERYTHING);
}

#[test]
fn arguments_and_variables_stand_for_their_values() {
    let short = "variable @v local size 4\nkernel @k(%n: 16, %b: buffer 0 0) {
        start: store.buffer.16 %b, @v, %n
        return }";
    let long = "variable @v local size 4\nkernel @k(%n: 16, %b: buffer 0 0) {
        %w = argument.32 16
        %x = argument.32 20
        %y = argument.32 24
        %z = argument.32 28
        %v = address @v
        %n = argument.16 0
        store.buffer.16 %w, %x, %y, %z, %v, %n
        return }";
    assert_eq!(reprinted(short), reprinted(long));
}

#[test]
fn hostile_names_stay_text() {
    for name in ["", "a\"b\\", "x\n}\nkernel @y() {", "</script>", "../a#2", "; é\u{0}"] {
        let arena = Bump::new();
        let mut module = parse("variable @v global size 0\nkernel @k(%a: 8) { return }", &arena).unwrap();
        module.files.push(name);
        module.functions.values_mut().for_each(|function| function.name = name);
        module.globals.values_mut().for_each(|global| global.name = name);
        module.kernels[0].signature.name = name.into();
        module.kernels[0].signature.arguments[0].name = name.into();
        assert_eq!(parse(&print(&module), &arena), Ok(module));
    }
}

#[test]
fn an_error_shows_its_place() {
    assert_eq!(
        error("kernel @k() {\n\t%a = iadd.32 %nothing, 1\n  return\n}"),
        "line 2, column 15: no value has this name\n    %a = iadd.32 %nothing, 1\n                 ^^^^^^^^"
    );
}

#[test]
fn invalid_functions_are_refused_at_their_line() {
    for (body, expected) in [
        ("%a = iadd.8 256, 1", "line 2, column 13: this does not fit in 8 bits"),
        ("%a = fadd.16 1e9, 1.0", "does not fit in 16 bits"),
        ("%a = iadd.32 1", "line 2, column 6: expected 2 operands, found 1"),
        ("%a = lane\n%b = iadd.64 1, %a", "line 3, column 6: operand 2 has 32 bits, and must have 64"),
        ("%a = lane\nstore.global.64 0, %a", "line 3, column 20: this has 32 bits, and must have 64"),
        ("%a = iadd.32 %a, 1", "line 2, column 6: operand 1 is not defined on every path"),
        ("branch true, a, b\na: %x = lane\njump b\nb: %y = not.32 %x", "line 5, column 9: operand 1 is not defined"),
        ("%a = lane\n%a = lane", "line 3, column 1: this value is defined twice"),
        ("jump a(1)\na:", "expected 0 block arguments, found 1"),
        ("top: jump top\nb:", "no edge may lead to the entry block"),
        ("%a = lane\nb:", "line 3, column 1: expected `jump`"),
        ("store.constant.32 0, 0", "constant memory cannot be written"),
        ("%a = load.global.32 0 align 3", "power of two"),
        ("%a = atomic.add.global.16.device 0, 0", "32 or 64 bits"),
        ("%a = reduce.isub.32 0", "cannot be combined"),
        ("%a = argument.32 2", "aligned"),
        ("%a, %b = lane", "the count of results is 2, and must be 1"),
    ] {
        let message = error(&format!("kernel @k() {{\n{body}\nreturn\n}}"));
        assert!(message.contains(expected), "{body}: {message}");
    }
}

#[test]
fn invalid_items_are_refused() {
    for (text, expected) in [
        ("wfir 2", "reads version 1 only"),
        ("variable @v local size 4 bytes \"00\"", "no initial value"),
        ("variable @v global size 4294967295", "at most 256 MiB"),
        ("kernel @k(%a: 32, %b: 32 offset 0) { return }", "overlap"),
        ("kernel @k() local_size 64 64 64 { return }", "1 to 1024 work-items"),
        ("kernel @k() { return", "found the end of the file"),
    ] {
        assert!(error(text).contains(expected), "{text}: {}", error(text));
    }
}

#[test]
fn the_validator_names_the_instruction() {
    let arena = Bump::new();
    let mut function = Function::new("f");
    let mut builder = Builder::new(&arena, &mut function, Block::ENTRY);
    let operands = [builder.constant(Width::B32, 1), builder.constant(Width::B64, 1)];
    builder.op(OpName::Iadd, &operands);
    assert_eq!(
        validate_function(&function, None).unwrap_err().to_string(),
        "function \"f\": block0, `%v2 = iadd.32 %v0, %v1`: operand 2 has 64 bits, and must have 32"
    );
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_text_is_refused_or_prints_stably(
        at in 0..EVERYTHING.len(), cut in 0..12usize, from in 0..EVERYTHING.len(), length in 0..12usize,
    ) {
        let piece = |start: usize, end: usize| &EVERYTHING[start.min(EVERYTHING.len())..end.min(EVERYTHING.len())];
        let text = [piece(0, at), piece(from, from + length), piece(at + cut, usize::MAX)].concat();
        if let Ok(module) = parse(&text, &Bump::new()) {
            prop_assert_eq!(reprinted(&print(&module)), print(&module));
        }
    }
}
