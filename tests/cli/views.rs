//! Seeing what a run did.

use serde_json::{Value, json};

use crate::support::{CALLS, OPT, Sandbox, assert_has, run};

#[test]
fn printing_goes_to_standard_error_and_takes_source_names() {
    let sandbox = Sandbox::with_probes();
    let outcome = sandbox.probe("-grow -fill<count=3> --print-before fill --print-after @nops --function leaf").ok();
    let shown: Vec<_> = outcome.err.split("// ").skip(1).collect();
    assert_eq!(
        shown.iter().map(|text| text.lines().next().unwrap()).collect::<Vec<_>>(),
        ["before fill", "after fill"]
    );
    assert_eq!(shown.iter().map(|text| text.matches(" nop").count()).collect::<Vec<_>>(), [1, 3]);
    assert!(outcome.err.contains("leaf_1") && !outcome.err.contains("middle"));
    assert_eq!(outcome.nops(), [3, 3, 3]);
}

#[test]
fn a_diff_shows_only_what_changed_and_is_coloured_on_request() {
    let sandbox = Sandbox::with_probes();
    let args = "--load probes.so in.ir -grow-first -idle -drain --print-changed";
    let diff = sandbox.opt(args).ok().err;
    assert_has(&diff, &["// grow-first changed leaf_1", "// drain changed leaf_1", "+        nop", "-        nop"]);
    assert_eq!((diff.matches("\n@@").count(), diff.contains('\x1b')), (2, false));
    let coloured = run(sandbox.command(OPT).env("CLICOLOR_FORCE", "1").args(args.split(' ')));
    assert_has(&coloured.err, &["\x1b[32m+"]);
}

#[test]
fn a_diff_does_not_renumber_what_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ir", CALLS.replacen("v0 = const u64 2", "v7 = cmp eq a a\n        v0 = const u64 2", 1));
    let diff = sandbox.opt("in.ir -dce --print-changed").ok().err;
    let changed: Vec<_> = diff.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert!(matches!(changed[..], [line] if line.ends_with("= cmp eq a a")), "{diff}");
}

#[test]
fn statistics_and_times_come_as_tables_and_as_json() {
    let sandbox = Sandbox::with_probes();
    let args = "-fill<count=2> -shrink -tell --stats --time-passes";
    assert_has(&sandbox.probe(args).ok().err, &["instructions", "+6", "-3", "share", "\nnops "]);
    sandbox.probe(&format!("{args} --as-json=out.json")).ok();
    let json: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    let fill = json!({ "pass": "fill", "runs": 3, "skips": 0, "changes": 3, "growth": { "instructions": 6 } });
    fill.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(json["stats"]["passes"][0][key], *value));
    assert_eq!([&json["stats"]["before"]["instructions"], &json["stats"]["after"]["instructions"]], [6, 9]);
    assert!(json["times"]["passes"][0]["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn remarks_name_the_source_line() {
    let sandbox = Sandbox::with_probes();
    sandbox.write("main.sw", "script;\nfn leaf() {\n    /* é */ a > 2\n}\n");
    let spanned = CALLS.replacen("ret bool v1", "ret bool v1, !1", 1);
    sandbox.write("in.ir", format!("{spanned}\n!0 = \"main.sw\"\n!1 = span !0 33 38\n"));
    assert!(!sandbox.probe("-decline").ok().err.contains("not worth it"));
    let shown = sandbox.probe("-decline -grow -decline --remarks --function leaf").ok().err;
    assert_has(&shown, &["main.sw:3:13: missed: not worth it [decline in `leaf_1`]\n"]);
    assert_eq!(shown.matches("not worth it").count(), 1);

    std::fs::remove_file(sandbox.path("main.sw")).unwrap();
    sandbox.probe("-decline --remarks --as-json=out.json").ok();
    let json: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    assert_eq!(
        json["remarks"][0]["location"],
        json!({ "file": "main.sw", "offset": 33, "line": null, "column": null })
    );
    assert_eq!(json["remarks"][2]["function"], "main");
}

/// It needs Chromium on the `PATH`, or its path in `SWAYOPT_TEST_BROWSER`. CI always has one.
#[test]
fn the_report_is_one_page_on_which_input_stays_text() {
    let sandbox = Sandbox::with_probes();
    let markup = "</script><b id=planted>";
    let constant = format!("v9 = const string<{}> \"{markup}\"\n        log string<{0}> v9, a\n", markup.len());
    sandbox.write("in.ir", CALLS.replacen("v0 = const u64 2", &format!("{constant}v0 = const u64 2"), 1));
    sandbox.probe("-fill<count=2> -drain --report page.html").ok();
    let page = sandbox.read("page.html");
    assert!(page.contains("planted") && !page.contains(markup) && !page.contains(" src=") && !page.contains(" href="));

    let mut browser = std::process::Command::new(std::env::var_os("SWAYOPT_TEST_BROWSER").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&sandbox.path("in.ir").metadata().unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", sandbox.path("profile").display())).arg(sandbox.path("page.html"));
    let Ok(output) = browser.output() else {
        assert!(std::env::var_os("CI").is_none(), "there is no browser");
        return eprintln!("there is no browser, so the page was not drawn");
    };
    let drawn = String::from_utf8(output.stdout).unwrap();
    assert_has(
        &drawn,
        &["<polyline", "<option>middle_2</option>", "Step 1: fill", "class=\"added\">+", "entry</text>"],
    );
    assert_has(&drawn, &["&lt;/script&gt;&lt;b id=planted&gt;"]);
    assert!(!drawn.contains("<b id"));
}
