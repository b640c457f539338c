library;

struct Padded {
    flag: bool,
    count: u64,
}

#[inline(never)]
fn opaque(value: u64) -> u64 {
    asm(value: value) {
        value: u64
    }
}

#[inline(never)]
fn dirty_the_stack() {
    let words = [opaque(0xFFFFFFFFFFFFFFFF); 64];
    let _ = opaque(words[opaque(3)]);
}

#[inline(never)]
fn log_with_padding(count: u64) {
    __log(Padded { flag: true, count });
}

#[test]
fn unused_subtraction() {
    let _ = __sub(opaque(1), 2);
}

#[test]
fn padding() {
    dirty_the_stack();
    log_with_padding(opaque(9));
}
