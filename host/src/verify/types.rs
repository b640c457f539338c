//! When a value of one type may stand for another.

use swayopt_plugin::{Tables, Type, TypeData, TypeKind};

/// Whether two types agree as loosely as the front end needs: at any depth, a union agrees with
/// each of its members, and `never` with everything.
#[inline]
pub fn compatible(tables: &Tables, a: Type, b: Type) -> bool {
    a == b || differ_loosely(tables, a, b)
}

fn differ_loosely(tables: &Tables, a: Type, b: Type) -> bool {
    let (left, right) = (tables.type_data(a), tables.type_data(b));
    let has_member = |union: &TypeData, ty| union.fields.iter().any(|member| compatible(tables, member.ty, ty));
    match (left.kind, right.kind) {
        (TypeKind::NEVER, _) | (_, TypeKind::NEVER) => true,
        (TypeKind::STRUCT, TypeKind::STRUCT) | (TypeKind::UNION, TypeKind::UNION) => {
            left.fields.len() == right.fields.len()
                && left.fields.iter().zip(&right.fields).all(|(a, b)| compatible(tables, a.ty, b.ty))
        }
        (TypeKind::UNION, _) => has_member(left, b),
        (_, TypeKind::UNION) => has_member(right, a),
        _ => {
            (left.kind, left.count) == (right.kind, right.count)
                && left.element.get().zip(right.element.get()).is_some_and(|(a, b)| compatible(tables, a, b))
        }
    }
}
