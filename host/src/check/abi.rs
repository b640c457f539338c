//! A package's JSON ABI, and random values of its types in the standard encoding.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::{
    fuzz::interesting_word,
    interpret::{IDENTITIES, identity},
};

/// Bounds on one value, since a file can describe a type that is endless or huge.
const DEPTH_LIMIT: u32 = 48;
const PART_LIMIT: u32 = 1 << 16;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(untagged)]
enum TypeId {
    Concrete(String),
    Declared(u64),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Application {
    type_id: TypeId,
    #[serde(default)]
    type_arguments: Vec<Application>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConcreteType {
    #[serde(rename = "type")]
    text: String,
    concrete_type_id: String,
    metadata_type_id: Option<u64>,
    #[serde(default)]
    type_arguments: Vec<String>,
    alias_of: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeclaredType {
    #[serde(rename = "type")]
    text: String,
    metadata_type_id: u64,
    #[serde(default)]
    components: Vec<Application>,
    #[serde(default)]
    type_parameters: Vec<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Variable {
    pub name: String,
    concrete_type_id: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Method {
    pub name: String,
    pub inputs: Vec<Variable>,
}

/// The `*-abi.json` of a package.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Abi {
    concrete_types: Vec<ConcreteType>,
    metadata_types: Vec<DeclaredType>,
    pub(super) functions: Vec<Method>,
    #[serde(default)]
    pub(super) configurables: Vec<Variable>,
}

/// A type with its parameters filled in.
#[derive(Clone)]
struct Shape<'a> {
    text: &'a str,
    parts: Vec<Shape<'a>>,
    arguments: Vec<Shape<'a>>,
}

impl Abi {
    /// Reads the JSON that `forc build` writes.
    pub fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    /// Random values for `variables`, encoded one after the other; nothing if a type is not understood.
    pub(super) fn encode(&self, variables: &[Variable], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        for variable in variables {
            let shape = self.concrete(&variable.concrete_type_id, DEPTH_LIMIT, &mut { PART_LIMIT })?;
            shape.encode(random, &mut out, &mut { PART_LIMIT })?;
        }
        Some(out)
    }

    fn concrete(&self, id: &str, depth: u32, parts: &mut u32) -> Option<Shape<'_>> {
        let (ty, depth) = (self.concrete_types.iter().find(|ty| ty.concrete_type_id == id)?, depth.checked_sub(1)?);
        *parts = parts.checked_sub(1)?;
        match (&ty.alias_of, ty.metadata_type_id) {
            (Some(other), _) => self.concrete(other, depth, parts),
            (_, Some(declared)) => {
                let arguments =
                    ty.type_arguments.iter().map(|id| self.concrete(id, depth, parts)).collect::<Option<_>>()?;
                self.declared(declared, arguments, &FxHashMap::default(), depth, parts)
            }
            _ => Some(Shape { text: &ty.text, parts: Vec::new(), arguments: Vec::new() }),
        }
    }

    fn declared<'a>(
        &'a self,
        id: u64,
        arguments: Vec<Shape<'a>>,
        outer: &FxHashMap<u64, Shape<'a>>,
        depth: u32,
        parts: &mut u32,
    ) -> Option<Shape<'a>> {
        let ty = self.metadata_types.iter().find(|ty| ty.metadata_type_id == id)?;
        let mut bound = outer.clone();
        bound.extend(ty.type_parameters.iter().copied().zip(arguments.iter().cloned()));
        let components = ty.components.iter().map(|part| self.applied(part, &bound, depth, parts));
        Some(Shape { text: &ty.text, parts: components.collect::<Option<_>>()?, arguments })
    }

    fn applied<'a>(
        &'a self,
        ty: &Application,
        bound: &FxHashMap<u64, Shape<'a>>,
        depth: u32,
        parts: &mut u32,
    ) -> Option<Shape<'a>> {
        let depth = depth.checked_sub(1)?;
        match &ty.type_id {
            TypeId::Concrete(id) => self.concrete(id, depth, parts),
            TypeId::Declared(id) if let Some(shape) = bound.get(id) => {
                *parts = parts.checked_sub(shape.count())?;
                Some(shape.clone())
            }
            TypeId::Declared(id) => {
                *parts = parts.checked_sub(1)?;
                let arguments = ty.type_arguments.iter().map(|argument| self.applied(argument, bound, depth, parts));
                self.declared(*id, arguments.collect::<Option<_>>()?, bound, depth, parts)
            }
        }
    }
}

impl Shape<'_> {
    fn count(&self) -> u32 {
        1 + self.parts.iter().chain(&self.arguments).map(Shape::count).sum::<u32>()
    }

    fn encode(&self, random: &mut fastrand::Rng, out: &mut Vec<u8>, parts: &mut u32) -> Option<()> {
        *parts = parts.checked_sub(1)?;
        let (word, length) = (interesting_word(random).to_be_bytes(), random.u64(..4));
        let bracketed = |start: &str| self.text.strip_prefix(start)?.strip_suffix(']')?.trim().parse::<u16>().ok();
        let mut letters = |count: u64, out: &mut Vec<u8>| out.extend((0..count).map(|_| random.u8(b'a'..b'd')));
        match self.text {
            "bool" => out.push(word[7] & 1),
            "u8" => out.push(word[7]),
            "u16" => out.extend(&word[6..]),
            "u32" => out.extend(&word[4..]),
            "u64" => out.extend(word),
            "u256" => out.extend([[0; 8], [0; 8], [0; 8], word].concat()),
            "b256" => out.extend(identity(word[7] % IDENTITIES)),
            "str" | "raw untyped slice" | "struct std::bytes::Bytes" | "struct std::string::String" => {
                out.extend((3 * length).to_be_bytes());
                letters(3 * length, out);
            }
            "struct std::vec::Vec" => {
                out.extend(length.to_be_bytes());
                (0..length).try_for_each(|_| self.arguments.first()?.encode(random, out, parts))?;
            }
            _ if let Some(count) = bracketed("str[") => letters(count.into(), out),
            _ if let Some(count) = bracketed("[_;") => {
                (0..count).try_for_each(|_| self.parts.first()?.encode(random, out, parts))?;
            }
            text if text.starts_with("enum ") => {
                let (tag, variant) = random.choice(self.parts.iter().enumerate())?;
                out.extend((tag as u64).to_be_bytes());
                variant.encode(random, out, parts)?;
            }
            text if text.starts_with("struct ") || text.starts_with('(') => {
                self.parts.iter().try_for_each(|part| part.encode(random, out, parts))?;
            }
            _ => return None,
        }
        Some(())
    }
}

#[test]
fn generic_types_are_encoded_with_their_arguments() {
    let json = r#"{
        "concreteTypes": [
            {"type": "u16", "concreteTypeId": "short"},
            {"type": "struct Pair<u16>", "concreteTypeId": "pair", "metadataTypeId": 1, "typeArguments": ["short"]},
            {"type": "struct Loop", "concreteTypeId": "loop", "metadataTypeId": 3}],
        "metadataTypes": [
            {"type": "generic T", "metadataTypeId": 0},
            {"type": "struct Pair", "metadataTypeId": 1, "typeParameters": [0], "components": [{"typeId": 0}, {"typeId": 2}]},
            {"type": "[_; 3]", "metadataTypeId": 2, "components": [{"typeId": 0}]},
            {"type": "struct Loop", "metadataTypeId": 3, "components": [{"typeId": 3}, {"typeId": 3}]}],
        "functions": [
            {"name": "pair", "inputs": [{"name": "a", "concreteTypeId": "pair"}]},
            {"name": "endless", "inputs": [{"name": "a", "concreteTypeId": "loop"}]}]
    }"#;
    let abi = Abi::from_json(json.as_bytes()).unwrap();
    let length = |method: usize| {
        abi.encode(&abi.functions[method].inputs, &mut fastrand::Rng::with_seed(0)).map(|data| data.len())
    };
    assert_eq!([length(0), length(1)], [Some(8), None]);
}
