//! The text form of the IR, which `docs/ir.md` describes.

mod capture;
mod diagnostic;
mod print;
mod read;
mod syntax;

use std::borrow::Cow;

use swayopt_plugin::{FunctionId, Target};

use crate::{
    ir::Module,
    verify::{Invalid, mend, verify},
};
pub use diagnostic::Diagnostic;
use print::Printer;
pub use print::{local_names, type_text};
pub(crate) use syntax::Event;
pub use syntax::keyword;

/// The longest input, in bytes.
pub const MAX_INPUT_BYTES: usize = 1 << 30;

/// How to read a text.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions<'a> {
    /// What errors call the input.
    pub name: &'a str,
    /// The package name or the number of the module to take from the captured output of forc.
    pub module: Option<&'a str>,
    /// The machine that the module is for.
    pub target: Target,
}

impl Default for ReadOptions<'_> {
    fn default() -> Self {
        Self { name: "<input>", module: None, target: Target::FUEL }
    }
}

/// Reads and verifies a module: plain IR, or all that `forc build --ir initial` printed.
pub fn parse(input: &[u8], options: &ReadOptions<'_>) -> Result<Module, Diagnostic> {
    let name = options.name;
    if input.len() > MAX_INPUT_BYTES {
        return Err(Diagnostic::whole(format!("{name} is longer than the limit of {MAX_INPUT_BYTES} bytes")));
    }
    let text = str::from_utf8(input).map_err(|error| {
        let message = "this is not UTF-8: save the file in that encoding".into();
        Diagnostic::at(name, &String::from_utf8_lossy(input), error.valid_up_to(), message)
    })?;
    let text = without_colours(text.strip_prefix('\u{feff}').unwrap_or(text));
    let part =
        capture::select(&text, options.module).map_err(|reason| Diagnostic::whole(format!("{name}: {reason}")))?;
    let range = part.clone().unwrap_or(0..text.len());
    let text = &text[..range.end];
    let (mut module, offsets) = read::read(text, range.start, part.is_none(), options.target)
        .map_err(|fault| Diagnostic::at(name, text, fault.0, fault.1))?;
    mend(&mut module);
    verify(&module)
        .map_err(|invalid| Diagnostic::at(name, text, offsets.of(&module, invalid.place), invalid.reason))?;
    Ok(module)
}

/// [`parse`] with the default options.
pub fn parse_str(text: &str) -> Result<Module, Diagnostic> {
    parse(text.as_bytes(), &ReadOptions::default())
}

fn without_colours(text: &str) -> Cow<'_, str> {
    // Without an early exit, the search becomes vector instructions.
    if text.bytes().fold(false, |found, byte| found | (byte == 0x1b)) {
        anstream::adapter::strip_str(text).collect::<String>().into()
    } else {
        text.into()
    }
}

/// The text of `module`.
pub fn print(module: &Module) -> String {
    Printer::new(module).whole_module()
}

/// The text of one function, without the definitions of its metadata.
pub fn print_function(module: &Module, function: FunctionId) -> String {
    Printer::new(module).one_function(function)
}

/// The text of each function, for comparing: without metadata, and with numbers that values keep until the
/// function is compacted. That of an erased function is empty.
pub fn print_for_diff(module: &Module, functions: &[FunctionId]) -> Vec<String> {
    Printer::new(module).for_diff(functions)
}

/// Shows what is wrong with `module`, at its line in the text that [`print()`] gives.
pub fn explain(module: &Module, invalid: &Invalid) -> Diagnostic {
    let (text, offset) = Printer::new(module).locate(invalid.place);
    Diagnostic::at("<printed IR>", &text, offset, invalid.to_string())
}
