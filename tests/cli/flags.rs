//! Naming passes and their options, as flags and in the pipeline language.

use swayopt::{Optimizer, Request, plugins::ABI_VERSION};

use crate::support::{OPT, Sandbox, assert_has, run};

fn pipeline(sandbox: &Sandbox, args: &str) -> String {
    sandbox.opt(&format!("--load probes.so --print-pipeline {args}")).ok().out.trim_end().into()
}

#[test]
fn passes_run_in_the_order_given_with_nothing_added() {
    let sandbox = Sandbox::with_probes();
    sandbox.write("file", "\u{feff}# A comment\r\ngrow # and another\r\n");
    assert_eq!(sandbox.probe("-grow -drain -fill").nops(), [1, 1, 1]);
    assert_eq!(sandbox.probe("-fill --passes drain --passes-file file -grow").nops(), [2, 2, 2]);
    assert_eq!(pipeline(&sandbox, "-inline -tell -verify"), "inline,tell,verify");
    assert_eq!(sandbox.probe("").nops(), [0, 0, 0]);
}

#[test]
fn the_stock_tools_command_lines_work() {
    let sandbox = Sandbox::with_probes();
    sandbox.opt("dce -i in.ir -o out.ir -verify-after-each").ok();
    assert_eq!(sandbox.read("out.ir"), sandbox.opt("-dce in.ir").ok().out);
    assert_eq!(pipeline(&sandbox, "module-printer module_verifier -constdemotion"), "print,verify,const-demotion");
    assert_eq!(sandbox.probe("grow grow -print-after-each").nops(), [1, 1, 1, 2, 2, 2, 2, 2, 2]);
    assert_eq!(sandbox.probe("-print -grow -print -drain").nops(), [0, 0, 0, 1, 1, 1, 0, 0, 0]);
    let input = std::fs::File::open(sandbox.path("in.ir")).unwrap();
    assert_has(&run(sandbox.command(OPT).arg("dce").stdin(input)).ok().out, &["fn main"]);
}

#[test]
fn options_are_flags_too() {
    let sandbox = Sandbox::with_probes();
    for args in ["-fill<count=3>", "-fill --fill-count=3", "-fill-count 3 -fill", "-fill --set fill.count=3"] {
        assert_eq!(sandbox.probe(args).nops(), [3, 3, 3], "{args}");
    }
    assert_has(&sandbox.probe("-say").ok().err, &["hello soft false"]);
    assert_has(&sandbox.probe("--passes say<loud;twice,text=bye>").ok().err, &["bye loud true"]);
    assert_eq!(
        pipeline(&sandbox, "--fill-count=3 -fill<count=2> -fill<count=1> -fill"),
        "fill<count=2>,fill,fill<count=3>"
    );
    assert_eq!(pipeline(&sandbox, "--fill-count=3 --passes O2=(fill<count=2>),O2"), "fill<count=3>");
}

#[test]
fn loaded_passes_are_in_the_help_wherever_load_stands() {
    let sandbox = Sandbox::with_probes();
    for args in ["--help --load probes.so", "--load probes.so -h", "--list-passes --load probes.so"] {
        assert_has(&sandbox.opt(args).ok().out, &["-fill ", "--say-voice=soft|loud", "@nops", "-dce", "-O2"]);
    }
    assert_has(&sandbox.opt("--help").ok().out, &["output then depends on the machine"]);
    assert_has(&sandbox.opt("--version").ok().out, &[&format!("ABI {ABI_VERSION}")]);
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&sandbox.opt(&format!("completions {shell}")).ok().out, &["simplify-cfg", "print-changed"]);
    }
}

#[test]
fn mistakes_get_one_clear_line() {
    let sandbox = Sandbox::with_probes();
    sandbox.write("long", " ".repeat(2 << 20));
    sandbox.write("file", "dce\n  repeat(dce");
    for (args, part) in [
        ("-inlin", "did you mean `-inline`"),
        ("-O4", "did you mean `-O"),
        ("simplifycgf", "did you mean `simplify-cfg`"),
        ("--stat", "did you mean `--stats`"),
        ("--fill-cuont=2", "did you mean `--fill-count`"),
        ("--passes drian", "did you mean `drain`"),
        ("-@nop", "did you mean `@nops`"),
        ("--passes %lowr", "did you mean `%lower`"),
        ("--skip drian", "did you mean `drain`"),
        ("--print-after drian", "did you mean `drain`"),
        ("--function laef_1", "did you mean `leaf_1`"),
        ("-fill<count=many>", "takes NUMBER, not `many`"),
        ("-say<voice=shrill>", "takes soft|loud"),
        ("-fill<size=2>", "it takes count"),
        ("--fill-count", "needs a value"),
        ("--passes repeat<rounds=0>(dce)", "above 0"),
        ("--passes repeat", "repeat<OPTIONS>(PASSES)"),
        ("--passes %a=(%a),%a", "uses itself"),
        ("--passes-file file", "file: in the pipeline at line 2, column 13: expected `)`"),
        ("--passes-file long", "more than 1048576 bytes"),
        ("--passes-file absent", "absent"),
        ("-O2 --skip keep-traps", "mandatory"),
        ("-dce --stop-before fill", "no pass or stage `fill`"),
    ] {
        sandbox.opt(&format!("in.ir --load probes.so {args}")).refused(&[part]);
    }
}

#[test]
fn a_printed_pipeline_reproduces_the_run() {
    let sandbox = Sandbox::with_probes();
    let text = r#"say<text="a, \"b\">\n">,repeat<min-gain=0,rounds=2>(grow(shrink,grow),barrier),@nops,O2"#;
    let opt = |args: &[&str]| run(sandbox.command(OPT).args(["--load", "probes.so", "in.ir"]).args(args)).ok();
    let line = opt(&["--passes", text, "--skip", "drain", "--fill-count=7", "--print-pipeline"]).out;
    assert_eq!(line.lines().count(), 1);
    assert_eq!(opt(&["--passes", &line, "--print-pipeline"]).out, line);
    let (first, second) = (opt(&["--passes", text, "--skip", "drain", "--fill-count=7"]), opt(&["--passes", &line]));
    assert_eq!((first.out, first.err), (second.out, second.err));
}

#[test]
fn every_level_ends_with_the_mandatory_passes() {
    let sandbox = Sandbox::with_probes();
    let optimizer = Optimizer::bundled().unwrap();
    let legal = |passes: &str| optimizer.plan(&Request { legal: true, ..Request::new(passes) }).unwrap().to_string();
    let mandatory = pipeline(&sandbox, "-O0");
    for level in swayopt::pipeline::LEVELS {
        assert!(legal(level).ends_with(&mandatory));
        assert!(pipeline(&sandbox, &format!("-{level} --skip @lowering")).ends_with(",check-target"), "{level}");
    }
    assert_eq!(legal("O0"), mandatory);
    assert_eq!(legal(""), mandatory);
    assert_eq!(legal("O0,dce"), format!("{mandatory},dce,{mandatory}"));
    assert_eq!(legal("%mandatory=(dce),O0"), format!("dce,{mandatory}"));
}

#[test]
fn a_run_can_stop_early_and_keep_one_function() {
    let sandbox = Sandbox::with_probes();
    let level = "--passes O2=(grow,stage<peephole>(grow,repeat(grow,shrink(drain))),fill<count=9>),O2";
    for (stop, nops) in [("grow", 0), ("peephole", 1), ("shrink", 3), ("drain", 2), ("fill", 0)] {
        assert_eq!(sandbox.probe(&format!("{level} --stop-before {stop}")).nops(), [nops; 3], "{stop}");
    }
    let extracted = sandbox.opt("in.ir --extract middle").ok().out;
    assert!(extracted.contains("fn leaf_1") && extracted.contains("fn middle_2") && !extracted.contains("main"));
    sandbox.write("part.ir", extracted);
    sandbox.opt("part.ir").ok();
    sandbox.opt("in.ir --extract mid").refused(&["no function `mid`"]);
}
