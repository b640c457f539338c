use crate::sandbox::{Sandbox, files_in};

const RECORD: &str = "client/out/release/client-opt.json";

#[test]
fn a_build_is_reproduced_in_another_folder() {
    let (author, auditor) = (Sandbox::new(), Sandbox::new());
    author.succeeds("build --release -p client -Os --no-experimental references");
    let record = author.json(RECORD);
    assert_eq!(record["experimental"], serde_json::json!({ "references": false }));
    assert!(!record["plugins"].as_object().unwrap().is_empty());
    for (name, bytes) in files_in(&author.path("client/out/release")) {
        auditor.write(&format!("delivered/{name}"), bytes);
    }
    let verify = "verify -p client --record delivered/client-opt.json";
    auditor.succeeds(verify).says("Verified");

    auditor.edit("bank/counter/src/main.sw", "__revert(77)", "__revert(78)");
    auditor.fails(verify, "the sources differ");
}

#[test]
fn bytecode_that_stock_forc_overwrote_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("build --release -O0 -p bank");
    sandbox.succeeds("verify -p bank");
    forc_pkg::build_with_options(&sandbox.stock_options("bank/counter"), None).unwrap();
    sandbox.fails("verify -p bank", "counter.bin is not the bytecode");
}

#[test]
fn each_package_follows_its_manifest_unless_the_command_names_passes() {
    let sandbox = Sandbox::new();
    let passes = |package: &str| sandbox.json(RECORD)["pipelines"][package]["request"]["passes"].clone();
    sandbox.append("bank/counter/Forc.toml", "[project.metadata.opt]\nlevel = \"s\"\npasses = \"verify\"\n");
    sandbox.succeeds("build --release -p client");
    assert_eq!([passes("client"), passes("counter")], ["O2", "Os\nverify"]);

    sandbox.append("bank/counter/Forc.toml", "[project.metadata.opt.profile.release]\nlevel = 3\n");
    sandbox.succeeds("build --release -p client");
    assert_eq!(passes("counter"), "O3");

    sandbox.succeeds("build --release -p client -O1");
    assert_eq!([passes("client"), passes("counter")], ["O1", "O1"]);
}

#[test]
fn a_manifest_cannot_name_a_library() {
    let sandbox = Sandbox::new();
    sandbox.append("client/Forc.toml", "[project.metadata.opt]\nload = \"libmine.so\"\n");
    sandbox.fails("build -p client", "unknown field `load`");
    sandbox.edit("client/Forc.toml", "load = \"libmine.so\"", "level = \"O9\"");
    sandbox.fails("build -p client", "`O9` is not a level");
}
