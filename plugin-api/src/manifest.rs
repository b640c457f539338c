//! A plugin's manifest: JSON written at compile time, which the host reads without running any code.

use crate::{OptionDefault, Pass, PassOption, abi::ABI_VERSION, pass::Runner};

/// All that `export_passes!` knows of a plugin.
#[doc(hidden)]
pub struct Manifest {
    pub name: &'static str,
    pub version: &'static str,
    /// Plugins, or the host, each with the range of its versions that will do.
    pub needs: &'static [(&'static str, &'static str)],
    pub passes: &'static [Pass],
}

impl Manifest {
    pub const fn byte_count(&self) -> usize {
        self.write(&mut [])
    }

    pub const fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.write(&mut bytes);
        bytes
    }

    const fn write(&self, bytes: &mut [u8]) -> usize {
        let mut json = Json { bytes, length: 0 };
        json.raw("{\"abi\":").string(ABI_VERSION).key("name").string(self.name).key("version").string(self.version);
        json.key("needs").raw("[");
        let mut index = 0;
        while index < self.needs.len() {
            let (name, range) = self.needs[index];
            json.comma_unless_first(index).strings(&[name, range]);
            index += 1;
        }
        json.raw("]").key("passes").raw("[");
        index = 0;
        while index < self.passes.len() {
            json.comma_unless_first(index).pass(&self.passes[index]);
            index += 1;
        }
        json.raw("]}").length
    }
}

/// Counts every byte, and stores those that fit.
struct Json<'a> {
    bytes: &'a mut [u8],
    length: usize,
}

impl Json<'_> {
    const fn pass(&mut self, pass: &Pass) {
        let (scope, is_analysis) = match pass.runner {
            Runner::Function(_) => ("function", false),
            Runner::Module(_) => ("module", false),
            Runner::FunctionAnalysis(_) => ("function", true),
            Runner::ModuleAnalysis(_) => ("module", true),
        };
        let kind = match (is_analysis, pass.mandatory) {
            (true, _) => "analysis",
            (false, true) => "mandatory",
            (false, false) => "optimisation",
        };
        self.raw("{\"name\":").string(pass.name).key("summary").string(pass.summary);
        self.key("scope").string(scope).key("kind").string(kind).key("schema").number(pass.schema);
        self.key("category").string(pass.category).key("aliases").strings(pass.aliases);
        self.key("requires").strings(pass.requires).key("followed_by").strings(pass.followed_by);
        self.key("before").strings(pass.before).key("after").strings(pass.after);
        self.key("stage").string(pass.stage).key("levels").strings(pass.levels);
        self.key("callees_first").flag(pass.callees_first);
        self.key("reads_only_control_flow").flag(pass.reads_only_control_flow);
        self.key("options").raw("[");
        let mut index = 0;
        while index < pass.options.len() {
            self.comma_unless_first(index).option(&pass.options[index]);
            index += 1;
        }
        self.raw("]}");
    }

    const fn option(&mut self, option: &PassOption) {
        self.raw("{\"name\":").string(option.name).key("summary").string(option.summary).key("default");
        match option.default {
            OptionDefault::Flag(flag) => self.raw("{\"flag\":").flag(flag),
            OptionDefault::Number(number) => self.raw("{\"number\":").number(number),
            OptionDefault::Choice(words) => self.raw("{\"choice\":").strings(words),
            OptionDefault::Text(text) => self.raw("{\"text\":").string(text),
        };
        self.raw("}}");
    }

    const fn byte(&mut self, byte: u8) -> &mut Self {
        if self.length < self.bytes.len() {
            self.bytes[self.length] = byte;
        }
        self.length += 1;
        self
    }

    const fn raw(&mut self, text: &str) -> &mut Self {
        let mut index = 0;
        while index < text.len() {
            self.byte(text.as_bytes()[index]);
            index += 1;
        }
        self
    }

    const fn comma_unless_first(&mut self, index: usize) -> &mut Self {
        self.raw(if index == 0 { "" } else { "," })
    }

    const fn key(&mut self, name: &str) -> &mut Self {
        self.raw(",").string(name).raw(":")
    }

    const fn flag(&mut self, flag: bool) -> &mut Self {
        self.raw(if flag { "true" } else { "false" })
    }

    const fn number(&mut self, number: u64) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8)
    }

    const fn string(&mut self, text: &str) -> &mut Self {
        self.byte(b'"');
        let mut index = 0;
        while index < text.len() {
            match text.as_bytes()[index] {
                special @ (b'"' | b'\\') => self.byte(b'\\').byte(special),
                ..b' ' => self.byte(b' '),
                plain => self.byte(plain),
            };
            index += 1;
        }
        self.byte(b'"')
    }

    const fn strings(&mut self, texts: &[&str]) -> &mut Self {
        self.byte(b'[');
        let mut index = 0;
        while index < texts.len() {
            self.comma_unless_first(index).string(texts[index]);
            index += 1;
        }
        self.byte(b']')
    }
}
