//! Passes whose whole effect is the number of `nop`s in a function, so that a test can read off what ran.

#![forbid(unsafe_code)]

use swayopt_plugin::{OptionDefault::*, *};

schema! {
    struct Nops("nops", 1) { count: usize, }
}

schema! {
    struct StaleNops("stale-nops", 1) { count: usize, }
}

schema! {
    struct AllNops("all-nops", 1) { count: usize, }
}

fn nops(body: &Body) -> Vec<Value> {
    body.all_instructions().filter(|&value| body.opcode(value) == Opcode::NOP).collect()
}

fn add_nop(f: &mut Function) {
    let last = f.terminator(f.entry());
    f.before(last).instruction(Opcode::NOP, Type::UNIT, 0, &[]);
}

fn fill_to(f: &mut Function, count: usize) {
    (nops(f).len()..count).for_each(|_| add_nop(f));
}

fn tell(f: &Function, text: impl std::fmt::Display) {
    f.remark(Remark::WARNING, f.terminator(f.entry()), text);
}

export_passes![
    // Edits.
    Pass::function("fill", "Add nops until there are enough", |f| fill_to(f, f.option("count")))
        .options(&[PassOption::new("count", "How many", Number(1))])
        .category("nops"),
    Pass::function("drain", "Remove every nop", |f| nops(f).into_iter().for_each(|nop| f.erase(nop))).category("nops"),
    Pass::function("grow", "Add a nop", add_nop),
    Pass::function("shrink", "Remove one nop", |f| nops(f).into_iter().take(1).for_each(|nop| f.erase(nop))),
    Pass::function("outdo-callees", "Have one nop more than any callee", |f| {
        let callees = f.all_instructions().filter_map(|value| f.as_call(value));
        fill_to(f, 1 + callees.map(|callee| nops(&f.callee(callee)).len()).max().unwrap_or(0));
    })
    .callees_first(),
    Pass::module("grow-first", "Add a nop to the first function", |m| add_nop(&mut m.edit(m.functions()[0]))),
    Pass::function("add-types", "Add a local whose type and name are new to the module", |f| {
        let length = 1000 - f.id().0 as u64 % 7;
        let ty = f.array_of(Type::U64, length);
        f.add_local(&format!("array{length}"), ty);
    }),
    // Reads.
    Pass::function_analysis::<Nops>("The nops of a function", |f| Nops { count: vec![nops(f).len()].into() }.into()),
    Pass::function_analysis::<StaleNops>("The same, with a false promise", |f| {
        StaleNops { count: vec![nops(f).len()].into() }.into()
    })
    .reads_only_control_flow(),
    Pass::module_analysis::<AllNops>("The nops of the module", |m| {
        let counts = m.functions().into_iter().map(|id| m.function(id).analysis::<Nops>().count[0]);
        AllNops { count: vec![counts.sum()].into() }.into()
    })
    .requires(&["nops"]),
    Pass::function("tell", "Report the nops", |f| tell(f, f.analysis::<Nops>().count[0])).requires(&["nops"]),
    Pass::function("fill-to-all", "Have as many nops as the module", |f| fill_to(f, f.analysis::<AllNops>().count[0]))
        .requires(&["all-nops"]),
    Pass::function("say", "Report the options", |f| {
        let [text, voice, twice] = ["text", "voice", "twice"].map(|name| f.option::<String>(name));
        tell(f, format_args!("{text} {voice} {twice}"));
    })
    .options(&[
        PassOption::new("text", "What to say", Text("hello")),
        PassOption::new("voice", "How to say it", Choice(&["soft", "loud"])),
        PassOption::new("twice", "Whether to repeat it", Flag(false)),
    ]),
    Pass::function("decline", "Do nothing, and say so", |f| {
        f.remark(Remark::MISSED, f.terminator(f.entry()), "not worth it");
    }),
    Pass::function("make-constant", "Make a value that nothing uses", |f| _ = f.u64(12345)),
    Pass::function("idle", "Do nothing", |_| ()),
    // Faults.
    Pass::function("panics", "Panic", |_| panic!("on purpose")),
    Pass::function("recurses", "Overflow the stack", |_| _ = recurse(0)),
    Pass::function("aborts", "Die by a signal", |_| std::process::abort()),
    Pass::function("fails", "Give up", |f| f.fail("on purpose")),
    Pass::function("breaks", "Remove a terminator", |f| f.erase(f.terminator(f.entry()))),
    Pass::module("erases-callee", "Remove a function that is called", |m| m.set_functions(&m.functions()[1..])),
    Pass::function("invents", "Use a handle that does not exist", |f| f.erase(Value(1 << 20))),
    Pass::function("snoops", "Use an analysis without requiring it", |f| drop(f.analysis::<Nops>())),
    Pass::function("peeks", "Read a callee without asking for callees first", |f| {
        tell(f, f.callee(FunctionId(f.id().0 ^ 1)).instruction_count());
    }),
];

fn recurse(depth: u64) -> u64 {
    if std::hint::black_box(depth) == u64::MAX { 0 } else { std::hint::black_box(recurse(depth + 1)) + 1 }
}
