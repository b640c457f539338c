use serde_json::Value;

use crate::sandbox::{Sandbox, files_in};

#[test]
fn artefacts_equal_the_stock_ones_but_for_the_bytecode() {
    let (ours, stock) = (Sandbox::new(), Sandbox::new());
    for root in ["bank", "scale"] {
        ours.succeeds(&format!("build --release --offline -p {root}"));
        forc_pkg::build_with_options(&stock.stock_options(root), None).unwrap();
    }
    let out = |package: &str| format!("{package}/out/release");
    for package in ["bank/interface", "bank/counter", "bank/gate", "scale"] {
        let (our_files, stock_files) = (files_in(&ours.path(&out(package))), files_in(&stock.path(&out(package))));
        let (records, others): (Vec<_>, Vec<_>) = our_files.keys().partition(|name| name.ends_with("-opt.json"));
        assert_eq!((records.len(), others), (1, stock_files.keys().collect()));
    }

    for (stem, first_default) in [("bank/counter/out/release/counter", 1000), ("scale/out/release/scale", 6)] {
        let slots = format!("{stem}-storage_slots.json");
        assert_eq!(ours.read(&slots), stock.read(&slots));
        let abi = abi_with_defaults(&ours, stem);
        assert_eq!(abi, abi_with_defaults(&stock, stem));
        assert_eq!(abi["configurables"][0]["offset"], format!("{first_default:016x}"));
        assert_eq!(abi["loggedTypes"].as_array().unwrap().len(), 1);
    }
}

/// The ABI, with each offset replaced by the bytes that it points at.
fn abi_with_defaults(sandbox: &Sandbox, stem: &str) -> Value {
    let (mut abi, code) = (sandbox.json(&format!("{stem}-abi.json")), sandbox.read(&format!("{stem}.bin")));
    let mut first = u64::MAX;
    for configurable in abi["configurables"].as_array_mut().unwrap() {
        let offset = configurable["offset"].as_u64().unwrap();
        let length = if configurable["name"] == "SLOT" { 32 } else { 8 };
        configurable["offset"] = hex::encode(&code[offset as usize..][..length]).into();
        first = first.min(offset);
    }
    assert_eq!(code[16..24], first.to_be_bytes());
    abi
}

#[test]
fn output_flags_put_files_where_forc_does() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("build -p client --output-directory elsewhere -o copy.bin -g map.json --output-hexfile code.hex");
    let code = sandbox.read("elsewhere/client.bin");
    assert_eq!(sandbox.read("copy.bin"), code);
    assert_eq!(sandbox.json("elsewhere/code.hex")["hex"], format!("0x{}", hex::encode(&code)));
    let hash = format!("0x{}", fuel_vm::fuel_crypto::Hasher::hash(&code));
    assert_eq!(sandbox.read("elsewhere/client-bin-hash"), hash.as_bytes());
    let map = sandbox.json("elsewhere/map.json");
    assert_eq!(map["paths"][0], sandbox.path("client/src/main.sw").to_str().unwrap());
    assert!(map["map"].as_object().unwrap().values().any(|span| span["range"]["start"]["line"] == 6));
    assert!(!sandbox.path("client/out").exists());

    sandbox.succeeds("build -p client");
    assert!(sandbox.read("client/out/debug/debug_symbols.obj").starts_with(b"\x7fELF"));
}

#[test]
fn ids_are_those_of_our_bytecode_and_only_build_writes_it() {
    let sandbox = Sandbox::new();
    let id = sandbox.succeeds("contract-id --release -p bank");
    let root = sandbox.succeeds("predicate-root --release -p bank");
    sandbox.succeeds("test --release -p bank");
    sandbox.succeeds("compare bank");
    assert!(!files_in(&sandbox.path("bank")).keys().any(|name| name.contains("out/")));

    sandbox.succeeds("build --release -p bank");
    let slots = serde_json::from_value(sandbox.json("bank/counter/out/release/counter-storage_slots.json"));
    let code = sandbox.read("bank/counter/out/release/counter.bin");
    let expected = forc_pkg::contract_id(&code, slots.unwrap(), &Default::default());
    id.says(&format!("Contract id: 0x{expected}"));
    root.says(std::str::from_utf8(&sandbox.read("bank/gate/out/release/gate-bin-root")).unwrap());

    sandbox.succeeds("build --release -p client");
    let client = sandbox.read("client/out/release/client.bin");
    assert!(client.windows(32).any(|bytes| bytes == expected.as_slice()));
    sandbox.fails("contract-id -p client", "holds no contract");
}

#[test]
fn storage_attributes_are_checked() {
    let sandbox = Sandbox::new();
    let (source, interface) = ("bank/counter/src/main.sw", "bank/interface/src/main.sw");
    for file in [source, interface] {
        sandbox.edit(file, "    fn limit", "    #[storage(read)]\n    fn limit");
    }
    sandbox.succeeds("build -p bank/counter").says("'read' attribute(s) can be removed");
    sandbox.fails("build -p bank/counter --error-on-warnings", "Failed to compile counter");

    for file in [source, interface] {
        sandbox.edit(file, "read, write", "read");
    }
    let output = sandbox.fails("build -p bank/counter", "read-only function cannot write to storage");
    output.says("__state_store_word(slot, total)").says("#[storage(read, write)]");
}

#[test]
fn a_check_calls_each_method() {
    let output = Sandbox::new().succeeds("build --release --check -p scale");
    let covered = forc_util::Regex::new(r"(?m)^  scale +[1-9]\d* run\(s\)").unwrap();
    assert!(covered.is_match(&output.text), "{}", output.text);
}

#[test]
fn a_failed_build_leaves_earlier_artefacts_whole() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("build -p bank");
    let before = files_in(&sandbox.path("bank/interface/out"));
    sandbox.append("bank/counter/src/main.sw", "fn broken() -> u64 { missing }");
    sandbox.fails("build -p bank --tests", "Variable \"missing\" does not exist");
    assert!(before == files_in(&sandbox.path("bank/interface/out")));
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    sandbox.fails("build", "could not find `Forc.toml`");
    sandbox.fails("build -p client --locked", "--locked");
    sandbox.fails("build -p client --build-profile fast", "no build profile is named `fast`");
    for flag in
        ["--build-target evm", "--time-phases", "--profile", "--metrics-outfile m", "--ir dce", "--time-limit 1"]
    {
        sandbox.fails(&format!("build -p client {flag}"), flag.split(' ').next().unwrap()).says("not supported");
    }
    sandbox.fails("test -p client --output-directory out", "--output-directory is not supported");
    sandbox.edit("client/Forc.toml", "bank/interface", "nowhere");
    sandbox.fails("build -p client", "nowhere");
}

#[test]
fn a_toolchain_file_must_name_our_forc() {
    let sandbox = Sandbox::new();
    sandbox.write("fuel-toolchain.toml", "[toolchain]\nchannel = \"mainnet\"\n[components]\nforc = \"0.66.6\"\n");
    sandbox.fails("build -p client", "names forc 0.66.6");
    sandbox.succeeds("build -p client --ignore-toolchain");
    sandbox.edit("fuel-toolchain.toml", "0.66.6", "0.72.1");
    sandbox.succeeds("build -p client");
}

#[test]
fn the_first_version_number_is_that_of_the_linked_forc() {
    let manifest: toml::Table = include_str!("../../Cargo.toml").parse().unwrap();
    let linked = manifest["dependencies"]["sway-core"].as_str().unwrap().trim_start_matches('=');
    let output = Sandbox::new().succeeds("--version").stdout;
    let number = forc_util::Regex::new(r"\d+\.\d+\.\d+").unwrap();
    assert_eq!(number.find(&output).unwrap().as_str(), linked);
}
