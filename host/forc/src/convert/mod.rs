//! Between sway-ir's `Context` and our `Module`, in memory: sway-ir's parser loses source spans,
//! and the back end knows a test by its span.

mod export;
mod import;

use sway_ir::{BinaryOpKind, Kind, Predicate, Register as StockRegister};
use swayopt_plugin::{ModuleKind, Opcode, Register};

pub use self::export::{Spans, export};
pub use self::import::import;

const KINDS: [(Kind, ModuleKind); 4] = [
    (Kind::Script, ModuleKind::SCRIPT),
    (Kind::Contract, ModuleKind::CONTRACT),
    (Kind::Predicate, ModuleKind::PREDICATE),
    (Kind::Library, ModuleKind::LIBRARY),
];

const ARITHMETIC: [(BinaryOpKind, Opcode); 10] = [
    (BinaryOpKind::Add, Opcode::ADD),
    (BinaryOpKind::Sub, Opcode::SUB),
    (BinaryOpKind::Mul, Opcode::MUL),
    (BinaryOpKind::Div, Opcode::DIV),
    (BinaryOpKind::Mod, Opcode::MOD),
    (BinaryOpKind::And, Opcode::AND),
    (BinaryOpKind::Or, Opcode::OR),
    (BinaryOpKind::Xor, Opcode::XOR),
    (BinaryOpKind::Lsh, Opcode::LSH),
    (BinaryOpKind::Rsh, Opcode::RSH),
];

const COMPARISONS: [(Predicate, Opcode); 3] =
    [(Predicate::Equal, Opcode::EQ), (Predicate::LessThan, Opcode::LT), (Predicate::GreaterThan, Opcode::GT)];

const REGISTERS: [(StockRegister, Register); 14] = [
    (StockRegister::Of, Register::OF),
    (StockRegister::Pc, Register::PC),
    (StockRegister::Ssp, Register::SSP),
    (StockRegister::Sp, Register::SP),
    (StockRegister::Fp, Register::FP),
    (StockRegister::Hp, Register::HP),
    (StockRegister::Error, Register::ERR),
    (StockRegister::Ggas, Register::GGAS),
    (StockRegister::Cgas, Register::CGAS),
    (StockRegister::Bal, Register::BAL),
    (StockRegister::Is, Register::IS),
    (StockRegister::Ret, Register::RET),
    (StockRegister::Retl, Register::RETL),
    (StockRegister::Flag, Register::FLAG),
];

/// Our name for a variant of one of sway-ir's enums. Each table lists them all.
fn ours<S, O: Copy>(table: &[(S, O)], stock: &S) -> O {
    let same = |(known, _): &&(S, O)| std::mem::discriminant(known) == std::mem::discriminant(stock);
    table.iter().find(same).expect("the table lists every variant").1
}

fn stock<S: Copy, O: PartialEq + std::fmt::Debug>(table: &[(S, O)], ours: O) -> anyhow::Result<S> {
    let found = table.iter().find(|(_, known)| *known == ours);
    found.map(|&(stock, _)| stock).ok_or_else(|| anyhow::anyhow!("Sway IR has no {ours:?} here"))
}
