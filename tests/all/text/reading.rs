//! What is read, and how it prints.

use swayopt::{
    ir::Metadatum,
    text::{parse_str, print_function},
};
use swayopt_plugin::{FunctionId, Metadata, ParamFlags};

use super::{EVERY_FORM, reprint, script};

#[track_caller]
fn assert_prints(text: &str, lines: &str) {
    let printed = reprint(text);
    let trimmed: Vec<_> = printed.lines().map(str::trim).collect();
    assert!(trimmed.join("\n").contains(lines), "expected\n{lines}\nin\n{printed}");
    assert_eq!(reprint(&printed), printed);
}

#[test]
fn every_form_prints_as_it_was_read() {
    assert_eq!(reprint(EVERY_FORM), EVERY_FORM);
}

#[test]
fn directives_set_flags_and_layout() {
    let module = parse_str(EVERY_FORM).unwrap();
    let flags: Vec<_> = module.tables.signature(FunctionId(0)).params.iter().map(|param| param.flags).collect();
    assert_eq!(flags, [ParamFlags::all(), ParamFlags::MUTABLE, ParamFlags::MUTABLE | ParamFlags::EXCLUSIVE]);
    let text = module
        .tables
        .globals()
        .map(|global| module.tables.global(global))
        .find(|global| module.tables.text(global.name) == "TEXT");
    assert_eq!(module.tables.size_of(text.unwrap().ty), 5);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let variants = [
        EVERY_FORM.replace('\n', "\r\n"),
        EVERY_FORM.replace('\n', "\r"),
        format!("\u{feff}{EVERY_FORM}"),
        EVERY_FORM.trim_end().to_owned(),
        EVERY_FORM.replace("    ", "\t"),
        EVERY_FORM.replace("// swayopt", "//\u{a0}swayopt"),
        format!("// a title\n\n{EVERY_FORM}// a comment without an end of line"),
    ];
    for variant in variants {
        assert_eq!(reprint(&variant), EVERY_FORM);
    }
}

#[test]
fn references_are_dropped_when_nothing_is_defined() {
    assert_prints(&script("v = add n, n, !7\nret u64 v, !8"), "v0 = add n, n\nret u64 v0\n}\n}");
}

#[test]
fn metadata_strings_take_the_escapes_that_the_compiler_prints() {
    let module = parse_str(
        r#"library {}
!0 = "a\n\t\'\"\\\u{301}\0""#,
    )
    .unwrap();
    assert_eq!(module.metadata.get(Metadata(0)), Some(&Metadatum::String("a\n\t'\"\\\u{301}\0".into())));
}

#[test]
fn a_name_means_its_latest_definition() {
    assert_prints(
        &script("v = add n, n\nv = mul v, n\nn = sub v, v\nret u64 n"),
        "v1 = mul v0, n\nv2 = sub v1, v1\nret u64 v2",
    );
}

#[test]
fn definitions_are_printed_before_their_uses() {
    let body = "br first()\nsecond():\nb = load a\nc = add b, k\nret u64 c\nfirst():\nk = const u64 8\na = add p, k\nbr second()";
    let printed = "first():\nv0 = const u64 8\nv1 = add p, v0\nbr second()\n\nsecond():\nv2 = load v1\nv3 = const u64 8\nv4 = add v2, v3";
    assert_prints(&script(body), printed);
}

#[test]
fn labels_may_be_keywords_and_print_so_that_the_compiler_reads_them() {
    let body = "br ret(n)\nret(x: u64):\nbr caller()\ncaller():\nbr asm()\nasm():\nret u64 x";
    assert_prints(&script(body), "br _ret(n)\n\n_ret(v0: u64):\nbr _caller()\n\n_caller():\nbr asm()\n\nasm():");
}

#[test]
fn forms_that_only_the_compiler_prints_are_read() {
    let globals = "script {\nmut global A : u64\nglobal B : __ptr u8 = const &(u8 1)\n\
                   global C : __slice[u8] = const __slice[__slice[u8]] [u8 1]\n}";
    let printed = "global mut A : u64\nglobal B : __ptr u8 = const __ptr u8 &(u8 1)\nglobal C : __slice[u8] = const __slice[u8] [u8 1]";
    assert_prints(globals, printed);
    assert_prints(&script("v = asm(a: 5) -> u64 a {}\nret u64 v"), "v0 = const u64 5\nv1 = asm(a: v0) -> u64 a {");
}

#[test]
fn a_call_means_the_function_and_not_a_test_of_the_same_name() {
    let text = "script {\nentry fn f() -> u64 {\nentry():\nv = call f()\nret u64 v\n}\nfn f() -> u64 {\nentry():\njmp_mem\n}\n}";
    assert_prints(text, "entry fn f() -> u64 {\nentry():\nv0 = call f_1()");
}

#[test]
fn slips_of_the_front_end_are_mended() {
    let edges = "u = const unit ()\nbr join(p, n, u)\njoin(a: ptr, b: ptr, c: u8):\nret u64 n\nempty():";
    let printed = "v0 = cast_ptr p to ptr\nv1 = int_to_ptr n to ptr\nv2 = const u8 0\nbr join(v0, v1, v2)";
    assert_prints(&script(edges), printed);
    assert_prints(&script(edges), "empty():\nv6 = const u64 0\nrevert v6");
    assert_prints(&script("v = call main()\nret u64 v").replace("entry fn", "fn"), "v2 = call main(v0, v1)");
}

#[test]
fn one_function_prints_alone() {
    let module = parse_str("script { fn a() -> () { entry(): jmp_mem } fn b() -> () { entry(): jmp_mem } }").unwrap();
    assert_eq!(
        print_function(&module, FunctionId(1)),
        "    fn b() -> () {\n        entry():\n        jmp_mem\n    }\n"
    );
}

#[test]
fn long_chains_need_no_stack() {
    const LENGTH: usize = 50_000;
    let mut blocks = format!("br b{LENGTH}()\nb0():\nret u64 x1, !{LENGTH}\n");
    let mut metadata = "!0 = 0\n".to_owned();
    for link in 1..=LENGTH {
        let source = if link == LENGTH { "n".to_owned() } else { format!("x{}", link + 1) };
        blocks += &format!("b{link}():\nx{link} = not {source}\nbr b{}()\n", link - 1);
        metadata += &format!("!{link} = !{}\n", link - 1);
    }
    let printed = reprint(&(script(&blocks) + &metadata));
    assert!(printed.contains(&format!("ret u64 v{}, !{LENGTH}\n", LENGTH - 1)));
}
