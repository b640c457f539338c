//! The captured output of `forc build --ir initial`.

use swayopt::text::{Diagnostic, ReadOptions, parse};

const BUILDING: &str = "    \x1b[1;32mBuilding\x1b[0m ./app/\n";
const FINISHED: &str =
    "warning: unused\n    \x1b[1;32mFinished\x1b[0m release [optimized + fuel] target(s) [72 B] in 0.94s\n";

/// What forc prints for a package whose one function has the name `function`.
fn package(kind: &str, name: &str, function: &str) -> String {
    format!(
        "   \x1b[1;32mCompiling\x1b[0m {kind} \x1b[1m{name}\x1b[0m (/home/me/{name})\n// IR: Initial\n\
         {kind} {{\n    fn {function}() -> (), !3 {{\n        entry():\n        jmp_mem, !4\n    }}\n}}\n\n"
    )
}

fn chosen(parts: &[&str], module: Option<&str>) -> Result<String, Diagnostic> {
    let module = parse(parts.concat().as_bytes(), &ReadOptions { name: "log", module, ..ReadOptions::default() })?;
    Ok(module.name_of(module.tables.functions()[0]).to_owned())
}

#[test]
fn the_package_that_was_built_is_taken() {
    let (std, app, other) =
        (package("library", "std", "s"), package("script", "app", "a"), package("contract", "my-app", "o"));
    assert_eq!(chosen(&[BUILDING, &std, &app, &other, FINISHED], None).unwrap(), "a");
    assert_eq!(chosen(&[&std, &other, FINISHED], None).unwrap(), "o");
    assert_eq!(chosen(&[&std, &package("library", "maths", "m"), FINISHED], None).unwrap(), "m");
    assert_eq!(chosen(&[&[BUILDING, &std, &app, FINISHED].concat().replace('\n', "\r\n")], None).unwrap(), "a");
}

#[test]
fn an_ambiguous_choice_is_left_to_the_user() {
    let parts: [&str; 3] =
        [&package("library", "std", "s"), &package("contract", "one", "a"), &package("contract", "two", "b")];
    let message = chosen(&parts, None).unwrap_err().to_string();
    let list =
        "`--module NUMBER`:\n   1  library std (Initial)\n   2  contract one (Initial)\n   3  contract two (Initial)";
    assert!(message.ends_with(list), "{message}");
    assert_eq!(chosen(&parts, Some("one")).unwrap(), "a");
    assert_eq!(chosen(&parts, Some("3")).unwrap(), "b");
    assert!(chosen(&parts, Some("four")).unwrap_err().message().contains("no module `four`"));
}

#[test]
fn errors_count_lines_from_the_start_of_the_capture() {
    let broken = package("script", "app", "a").replace("jmp_mem", "jump");
    assert_eq!(chosen(&[BUILDING, &broken], None).unwrap_err().position(), Some((7, 9)));
    assert!(chosen(&[BUILDING, FINISHED], None).unwrap_err().message().contains("--ir initial"));
}
