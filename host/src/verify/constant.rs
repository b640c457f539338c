//! Checks that a constant has the shape of its type.

use swayopt_plugin::{Constant, ConstantKind, Tables, Type, TypeKind};

use super::{Check, compatible, require};
use crate::{ir::MAX_TYPE_DEPTH, text::type_text};

/// Checks `constant` as the content of a place of type `expected`.
pub(super) fn check(tables: &Tables, constant: Constant, expected: Type) -> Check {
    check_nested(tables, constant, expected, 0)
}

fn check_nested(tables: &Tables, constant: Constant, expected: Type, depth: usize) -> Check {
    require!(depth <= MAX_TYPE_DEPTH.into(), "a constant is nested more than {MAX_TYPE_DEPTH} deep");
    let data = tables.constant_data(constant);
    let (ty, name) = (tables.type_data(data.ty), || type_text(tables, data.ty));
    require!(
        compatible(tables, data.ty, expected),
        "expected a constant of type `{}`, found one of type `{}`",
        type_text(tables, expected),
        name()
    );
    let length = |wanted: u64, found: usize, unit: &str| {
        require!(wanted == found as u64, "expected {wanted} {unit} in a `{}`, found {found}", name());
        Ok(())
    };
    let all_of = |ty| data.elements.iter().try_for_each(|&element| check_nested(tables, element, ty, depth + 1));
    match (data.kind, ty.kind) {
        (ConstantKind::UNDEF, _) | (ConstantKind::BYTES, TypeKind::SLICE | TypeKind::STR) => Ok(()),
        (ConstantKind::WORD, _) if tables.is_word(data.ty) => Ok(()),
        (ConstantKind::BYTES, _) if data.ty.is_wide_integer() => length(32, data.bytes.len(), "bytes"),
        (ConstantKind::BYTES, TypeKind::STRING) => length(ty.count, data.bytes.len(), "bytes"),
        (ConstantKind::ELEMENTS, TypeKind::ARRAY) => {
            length(ty.count, data.elements.len(), "elements")?;
            all_of(ty.element)
        }
        (ConstantKind::ELEMENTS, TypeKind::STRUCT) => {
            length(ty.fields.len() as u64, data.elements.len(), "fields")?;
            let mut pairs = data.elements.iter().zip(&ty.fields);
            pairs.try_for_each(|(&element, field)| check_nested(tables, element, field.ty, depth + 1))
        }
        (ConstantKind::ELEMENTS, TypeKind::SLICE) if ty.element != Type::NONE => all_of(ty.element),
        (ConstantKind::REFERENCE, _) if tables.is_word(data.ty) => {
            length(1, data.elements.len(), "referent")?;
            // The front end types some references as plain words, and `never` agrees with any referent.
            all_of(Type::NEVER)
        }
        _ => Err(format!("this is not the form of a constant of type `{}`", name())),
    }
}
