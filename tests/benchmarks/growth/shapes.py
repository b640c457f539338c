"""Valid Sway IR scripts of any size. Each depends on main's argument, so none can fold away."""

from collections.abc import Callable

STRUCT = "{ u64, u64, u64, u64 }"


def script(body: list[str], variables: list[str] | None = None, functions: list[str] | None = None) -> str:
    lines = ["script {", "entry fn main(x: u64) -> u64 {"]
    lines += [f"local {variable}" for variable in variables or []]
    lines += ["entry(x: u64):", "zero = const u64 0", "one = const u64 1", *body, "}"]
    return "\n".join([*lines, *(functions or []), "}", ""])


def straight(n: int) -> str:
    """One block of n dependent operations."""
    body = ["v0 = xor x, one"]
    for i in range(1, n + 1):
        body += [f"k{i} = const u64 {i % 61 + 1}", f"s{i} = rsh v{i - 1}, k{i}", f"v{i} = xor s{i}, x"]
    return script([*body, f"ret u64 v{n}"])


def diamonds(n: int) -> str:
    """n if/else statements in a row, each assigning its own variable; all are read at the end."""
    body = []
    for i in range(n):
        body += [
            f"p{i} = get_local __ptr u64, t{i}",
            f"k{i} = const u64 {i * 7 + 3}",
            f"m{i} = mod x, k{i}",
            f"c{i} = cmp eq m{i} one",
            f"cbr c{i}, yes{i}(), no{i}()",
            f"yes{i}():",
            f"store k{i} to p{i}",
            f"br join{i}()",
            f"no{i}():",
            f"store m{i} to p{i}",
            f"br join{i}()",
            f"join{i}():",
        ]
    body += ["a0 = xor x, one"]
    for i in range(n):
        body += [f"l{i} = load p{i}", f"a{i + 1} = xor a{i}, l{i}"]
    return script([*body, f"ret u64 a{n}"], [f"u64 t{i}" for i in range(n)])


def copies(n: int) -> str:
    """A struct copied through n variables, with one field changed on every eighth."""
    body = [f"p0 = get_local __ptr {STRUCT}, t0", "mem_clear_val p0"]
    for i in range(1, n + 1):
        body += [f"p{i} = get_local __ptr {STRUCT}, t{i}", f"w{i} = load p{i - 1}", f"store w{i} to p{i}"]
        if i % 8 == 0:
            body += [
                f"f{i} = get_elem_ptr p{i}, __ptr u64, one",
                f"l{i} = load f{i}",
                f"m{i} = add l{i}, x",
                f"store m{i} to f{i}",
            ]
    body += [f"f = get_elem_ptr p{n}, __ptr u64, one", "r = load f", "ret u64 r"]
    return script(body, [f"{STRUCT} t{i}" for i in range(n + 1)])


def functions(n: int) -> str:
    """n small functions, each called twice from main."""
    body, callees = ["v0 = xor x, one"], []
    for i in range(n):
        body += [f"u{i} = call f{i}(v{i})", f"v{i + 1} = call f{i}(u{i})"]
        callees += [
            f"fn f{i}(a: u64) -> u64 {{",
            "entry(a: u64):",
            f"k = const u64 {i + 2}",
            "m = mod a, k",
            "r = xor a, m",
            "ret u64 r",
            "}",
        ]
    return script([*body, f"ret u64 v{n}"], functions=callees)


def loops(n: int) -> str:
    """n counted loops in a row, with the counter and the total in memory."""
    body = ["pi = get_local __ptr u64, i", "pt = get_local __ptr u64, total", "store zero to pt"]
    for i in range(n):
        body += [
            "store zero to pi",
            f"br head{i}()",
            f"head{i}():",
            f"i{i} = load pi",
            f"c{i} = cmp lt i{i} x",
            f"cbr c{i}, body{i}(), done{i}()",
            f"body{i}():",
            f"t{i} = load pt",
            f"k{i} = const u64 {i + 2}",
            f"m{i} = mod i{i}, k{i}",
            f"s{i} = add t{i}, m{i}",
            f"store s{i} to pt",
            f"n{i} = add i{i}, one",
            f"store n{i} to pi",
            f"br head{i}()",
            f"done{i}():",
        ]
    return script([*body, "r = load pt", "ret u64 r"], ["u64 i", "u64 total"])


def nested_loops(n: int) -> str:
    """n loops, each inside the one before, around one store."""
    body = ["p = get_local __ptr u64, total", "store zero to p"]
    for i in range(n):
        body += [f"br head{i}(zero)", f"head{i}(i{i}: u64):", f"c{i} = cmp lt i{i} x"]
        body += [f"cbr c{i}, body{i}(), done{i}()", f"body{i}():"]
    body += ["t = load p", "s = xor t, x", "store s to p"]
    for i in reversed(range(n)):
        body += [f"n{i} = add i{i}, one", f"br head{i}(n{i})", f"done{i}():"]
    return script([*body, "r = load p", "ret u64 r"], ["u64 total"])


def nested_calls(n: int) -> str:
    """A chain of n functions, each of which passes a struct on to the next."""
    callees = []
    for i in range(n):
        onward = f"r = call f{i + 1}(p)" if i + 1 < n else "r = load e"
        callees += [f"fn f{i}(p: __ptr {STRUCT}) -> u64 {{", f"entry(p: __ptr {STRUCT}):", f"k = const u64 {i % 4}"]
        callees += ["e = get_elem_ptr p, __ptr u64, k", "v = load e", "w = not v", "store w to e", onward]
        callees += ["s = xor r, v", "ret u64 s", "}"]
    body = [f"p = get_local __ptr {STRUCT}, t", "q = init_aggr p [x, x, x, x]", "r = call f0(p)", "ret u64 r"]
    return script(body, [f"{STRUCT} t"], callees)


def nested_types(n: int) -> str:
    """n / 200 locals of a type that nests 200 deep, each copied to the next."""
    depth = 200
    ty = "{ " * depth + "u64" + ", u64 }" * depth
    count = max(2, n // depth)
    body = [f"p0 = get_local __ptr {ty}, t0", "mem_clear_val p0"]
    for i in range(1, count):
        body += [f"e{i} = get_elem_ptr p{i - 1}, __ptr u64, " + "zero, " * (i % depth) + "one", f"store x to e{i}"]
        body += [f"p{i} = get_local __ptr {ty}, t{i}", f"w{i} = load p{i - 1}", f"store w{i} to p{i}"]
    body += [f"log __ptr {ty} p{count - 1}, one", "ret u64 x"]
    return script(body, [f"{ty} t{i}" for i in range(count)])


def wide_struct(n: int) -> str:
    """A struct of n fields, each set; then it is copied, and each field of the copy is read."""
    ty = "{ " + ", ".join(["u64"] * n) + " }"
    body = [f"a = get_local __ptr {ty}, a", f"b = get_local __ptr {ty}, b", "s0 = xor x, one"]
    for i in range(n):
        body += [f"k{i} = const u64 {i}", f"v{i} = xor x, k{i}", f"p{i} = get_elem_ptr a, __ptr u64, k{i}"]
        body += [f"store v{i} to p{i}"]
    body += ["w = load a", "store w to b"]
    for i in range(n):
        body += [f"q{i} = get_elem_ptr b, __ptr u64, k{i}", f"l{i} = load q{i}", f"s{i + 1} = add s{i}, l{i}"]
    return script([*body, f"ret u64 s{n}"], [f"{ty} a", f"{ty} b"])


def huge_array(n: int) -> str:
    """An array of 20 n words, filled with one value, with n elements set and one read."""
    ty = f"[u64; {20 * n}]"
    body = [f"a = get_local __ptr {ty}, a", f"filled = init_aggr a [x x {20 * n}]"]
    for i in range(n):
        body += [f"k{i} = const u64 {20 * i}", f"p{i} = get_elem_ptr a, __ptr u64, k{i}", f"store one to p{i}"]
    return script([*body, "q = get_elem_ptr a, __ptr u64, x", "r = load q", "ret u64 r"], [f"{ty} a"])


def wide_join(n: int) -> str:
    """A match with n arms, all of which meet in one block."""
    body = [f"p = get_local __ptr {STRUCT}, t", "mem_clear_val p", "e = get_elem_ptr p, __ptr u64, one"]
    for i in range(n):
        body += [f"k{i} = const u64 {3 * i + 2}", f"c{i} = cmp eq x k{i}", f"cbr c{i}, arm{i}(), next{i}()"]
        body += [f"arm{i}():", f"j{i} = const u64 {i * i + 5}", f"store j{i} to e", f"br join(k{i})", f"next{i}():"]
    body += ["br join(zero)", "join(v: u64):", f"log __ptr {STRUCT} p, v", "ret u64 v"]
    return script(body, [f"{STRUCT} t"])


SHAPES: dict[str, Callable[[int], str]] = {
    shape.__name__: shape
    for shape in (
        *(straight, diamonds, copies, functions, loops),
        *(nested_loops, nested_calls, nested_types, wide_struct, huge_array, wide_join),
    )
}
