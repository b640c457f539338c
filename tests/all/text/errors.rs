//! What is refused, where, and in which words.

use expect_test::expect;
use swayopt::text::{ReadOptions, parse, parse_str};

use super::script;

#[track_caller]
fn assert_refused(text: &str, position: (usize, usize), words: &str) {
    let error = parse_str(text).err().unwrap_or_else(|| panic!("accepted:\n{text}"));
    assert!(
        error.message().contains(words) && error.position() == Some(position),
        "expected {words:?} at {position:?}:\n{error}"
    );
}

#[test]
fn an_error_shows_its_file_place_and_line() {
    let error = parse(script("  v = add n p").as_bytes(), &ReadOptions { name: "sum.ir", ..ReadOptions::default() })
        .unwrap_err();
    expect![[r#"
        error: sum.ir:5:13: expected `,`, found `p`
          |
        5 |   v = add n p
          |             ^
          |"#]]
    .assert_eq(&error.to_string());
}

#[test]
fn a_long_line_is_shown_in_part() {
    let text = format!("script {{ global G : {{ {}é }} }}", "u64, ".repeat(10_000));
    assert_refused(&text, (1, 50_023), "expected a type, found `é`");
    assert!(parse_str(&text).unwrap_err().to_string().len() < 500);
}

#[test]
fn bad_syntax_and_unknown_names() {
    for (body, position, words) in [
        ("v = ad n, n", (5, 5), "expected an instruction, found `ad`"),
        ("v = const u64 18446744073709551616", (5, 15), "a number below 2^64"),
        ("v = const u64 0x10", (5, 15), "a decimal number"),
        ("v = const b256 0x10", (5, 16), "`0x` and 64 hex digits"),
        ("v = const string<1> \"\\n\"", (5, 22), "two hex digits"),
        ("v = const u64 true", (5, 15), "a constant of type `u64`"),
        ("ret u64 m", (5, 9), "defines no value `m`"),
        ("br away()", (5, 4), "has no block `away`"),
        ("br next(n)\nnext():\nret u64 n", (5, 4), "expected 0 arguments for `next`, found 1"),
        ("ret u64 n\nentry():", (6, 1), "already has a block `entry`"),
        ("v = get_local __ptr u64, x", (5, 26), "has no local `x`"),
        ("v = get_config __ptr u64, X", (5, 27), "has no configurable `X`"),
        ("v = call f()", (5, 10), "has no function `f`"),
        ("v = asm(a) -> u64 b {\n}", (5, 19), "a declared or reserved register"),
        ("a = not b\nb = not a", (5, 1), "in terms of itself"),
    ] {
        assert_refused(&script(body), position, words);
    }
    assert_refused("", (1, 1), "found the end of the input");
    assert_refused("script {\nfn f() -> u64 {\nentry():\n\n", (3, 9), "found the end of the input");
    assert_refused("script {}\nscript {}", (2, 1), "the end of the input");
    assert_refused(&(script("ret u64 n, !1") + "!0 = 1"), (5, 1), "a definition of `!1`");
    assert_refused("script {}\n!0 = (!0 !0)", (2, 7), "before this one");
    assert_refused("script {}\n!0 = 1\n!0 = 2", (3, 1), "already defined");
    assert_refused("script {\n// swayopt: padded\n}", (2, 13), "`unpadded-strings`");
    assert_refused("script { fn f(a: ptr) -> () {\n// swayopt: scratch b\n} }", (2, 13), "no parameter `b`");
}

#[test]
fn invalid_functions() {
    let pair = "q = get_local __ptr { u64, bool }, pair\n";
    for (body, line, words) in [
        ("v = add n, p\nret u64 v", 5, "expected `u64` as the right operand, found `__ptr u64`"),
        ("b = cmp eq n n\nv = and b, b\nret u64 n", 6, "an integer or a `b256`"),
        ("v = load n\nret u64 v", 5, "a typed pointer"),
        ("store p to p\nret u64 n", 5, "expected `u64` as the value"),
        ("v = bitcast n to u256\nret u64 n", 5, "at most 64 bits"),
        ("v = get_local __ptr u64, pair\nret u64 n", 5, "expected `__ptr { u64, bool }`"),
        (&format!("{pair}v = get_elem_ptr q, __ptr u64, n\nret u64 n"), 6, "a constant as an index"),
        (&format!("{pair}k = const u64 2\nv = get_elem_ptr q, __ptr u64, k\nret u64 n"), 7, "has no field 2"),
        (&format!("{pair}k = const u64 1\nv = get_elem_ptr q, __ptr u64, k\nret u64 n"), 7, "expected `__ptr bool`"),
        (&format!("{pair}v = init_aggr q [n]\nret u64 n"), 6, "expected 2 values"),
        (&format!("{pair}mem_copy_val p, q\nret u64 n"), 6, "as the source"),
        ("wide add p to p\nret u64 n", 5, "expected 3 operands, found 2"),
        ("v = gtf n, 4096\nret u64 v", 5, "below 4096"),
        ("v = call main(n)\nret u64 v", 5, "expected 2 arguments for `main`, found 1"),
        ("v = call main()\nret u64 v", 5, "expected 2 arguments for `main`, found 0"),
        ("v = call main(p, p)\nret u64 v", 5, "as argument 1 of `main`"),
        ("br next(n)\nnext(b: bool):\nret u64 n", 5, "expected `bool` as argument 1 of `next`"),
        ("cbr n, next(), next()\nnext():\nret u64 n", 5, "expected `bool` as the condition"),
        ("ret __ptr u64 p", 5, "expected `u64` as the function's result"),
        ("ret bool n", 5, "the stated type `bool`"),
        ("v = const [u8; 2] [u8 1]\nlog [u8; 2] v, n\nret u64 n", 6, "expected 2 elements"),
        (
            "log u64 n, n log_data(version: 0, is_event: false, is_indexed: true, event_type_size: 8, num_elements: 1)\nret u64 n",
            5,
            "must describe an event",
        ),
        ("v = not n", 5, "to end in"),
        ("ret u64 n\nret u64 n", 6, "has already ended"),
        ("br entry(n, p)", 4, "no predecessor"),
        ("a = add n, b\nb = not n\nret u64 a", 5, "before its definition"),
        (
            "c = cmp eq n n\ncbr c, yes(), no()\nyes():\nv = not n\nbr no()\nno():\nret u64 v",
            11,
            "`yes`, which does not dominate",
        ),
    ] {
        assert_refused(&script(body), (line, 1), words);
    }
    assert_refused("script { fn f(a: u8) -> () {\nentry(a: u64):\njmp_mem } }", (2, 1), "like the signature");
    assert_refused("script { fn f(a: u8) -> () {\nentry():\njmp_mem } }", (2, 1), "the signature's 1 arguments");
    assert_refused("script {\nfn f() -> () {} }", (2, 1), "has no blocks");
    assert_refused("script {\nglobal G : u64 }", (2, 1), "expected an initial value");
    assert_refused("script {\nglobal G : u64 = const bool true }", (2, 1), "a constant of type `u64`");
}

#[test]
fn limits_are_refused_without_allocating() {
    assert_refused("script { global mut G : [u64; 1000000000000] }", (1, 25), "larger than");
    for nest in ["[", "{", "__ptr ", "__slice["] {
        let error = parse_str(&format!("script {{ global mut G : {} }}", nest.repeat(100_000))).unwrap_err();
        assert!(error.message().contains("more than 256 deep"), "{error}");
    }
    let error = parse_str(&format!("script {{ global G : ptr = const {} }}", "&(".repeat(100_000))).unwrap_err();
    assert!(error.message().contains("more than 256 deep"), "{error}");
    assert_refused(&format!("script {{}}\n!0 = {}", "t ".repeat(100_000)), (2, 38), "more than 16 deep");
}

#[test]
fn another_encoding_is_named() {
    let error = parse(b"script {}\n// caf\xe9", &ReadOptions::default()).unwrap_err();
    assert_eq!((error.position(), error.message().contains("UTF-8")), (Some((2, 7)), true));
}
