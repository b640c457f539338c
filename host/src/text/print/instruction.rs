//! Writes one instruction.

use std::ops::Range;

use swayopt_plugin::{
    AsmData, Block, Edge, FunctionId, Global, GlobalKind, Local, Metadata, Name, Opcode, Register, Type, Value,
};

use super::{
    Printer,
    function::{INDENT, Scope},
    names, push_number,
};
use crate::{
    text::syntax::{Event, List, keyword, predicate_word},
    verify::{Part, Place},
};

impl Printer<'_> {
    pub(super) fn instruction(&mut self, scope: &mut Scope<'_>, value: Value) {
        let (tables, body) = (self.tables, scope.body);
        let (node, count) = (body.node(value), body.operands(value).len());
        self.put(INDENT);
        self.mark(Place::Function(scope.id, Part::Instruction(value)));
        if node.ty != Type::UNIT || body.is_used(value) || matches!(node.opcode, Opcode::CALL | Opcode::ASM) {
            self.definition(scope, value);
            self.put(" = ");
        }
        let global = || tables.symbols.globals.get(node.imm as usize).map(|global| global.kind);
        self.put(match node.opcode {
            Opcode::GET_GLOBAL if global() == Some(GlobalKind::CONFIGURABLE) => "get_config",
            Opcode::GET_GLOBAL if global() == Some(GlobalKind::STORAGE_KEY) => "get_storage_key",
            opcode => keyword(opcode),
        });
        if !matches!(node.opcode, Opcode::ASM | Opcode::NOP | Opcode::JMP_MEM) {
            self.put(" ");
        }
        let first_type = || body.operands(value).first().map_or(Type::UNIT, |&operand| body.ty(operand));
        match node.opcode {
            Opcode::GET_LOCAL => {
                self.ty(node.ty);
                self.put(", ");
                self.put(&scope.locals[Local(node.imm as u32)]);
            }
            Opcode::GET_GLOBAL => {
                self.ty(node.ty);
                self.put(", ");
                self.out.push_str(&self.global_names[Global(node.imm as u32)]);
            }
            Opcode::STORE => self.to(scope, value, 1..count),
            Opcode::CALL => {
                self.out.push_str(&self.function_names[FunctionId(node.imm as u32)]);
                self.arguments(scope, value, 0..count);
            }
            Opcode::GET_ELEM_PTR => {
                self.operand(scope, value, 0);
                self.put(", ");
                self.ty(node.ty);
                self.put(", ");
                self.operands(scope, value, 1..count, ", ");
            }
            Opcode::BR => self.edge(scope, value, Block(node.imm as u32), 0..count),
            Opcode::CBR => {
                self.operand(scope, value, 0);
                for edge in [0, 1].map(|slot| Edge { branch: value, slot }) {
                    self.put(", ");
                    self.edge(scope, value, body.target(edge), body.edge_operands(edge));
                }
            }
            Opcode::RET => {
                // The compiler's verifier lets `never` stand for another type, but not the reverse.
                let result = tables.signature(scope.id).result;
                self.ty(if result == Type::NEVER { first_type() } else { result });
                self.put(" ");
                self.operands(scope, value, 0..count, ", ");
            }
            Opcode::EQ | Opcode::LT | Opcode::GT | Opcode::WIDE_CMP => {
                self.put(predicate_word(body.as_wide(value).unwrap_or(node.opcode)).unwrap_or("unknown"));
                self.put(" ");
                self.operands(scope, value, 0..count, " ");
            }
            Opcode::BITCAST | Opcode::CAST_PTR | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR => {
                self.operands(scope, value, 0..count, ", ");
                self.put(" to ");
                self.ty(node.ty);
            }
            Opcode::INIT_AGGR => {
                self.operand(scope, value, 0);
                self.put(" [");
                self.operands(scope, value, 1..count, ", ");
                if node.imm != 0 {
                    self.put(" x ");
                    push_number(&mut self.out, node.imm);
                }
                self.put("]");
            }
            Opcode::ALLOC if node.imm < tables.types.bound() as u64 => {
                self.ty(Type(node.imm as u32));
                self.put(" x ");
                self.operands(scope, value, 0..count, ", ");
            }
            Opcode::WIDE => {
                self.put(keyword(Opcode(node.imm as u16)));
                self.put(" ");
                self.to(scope, value, 1..count);
            }
            Opcode::ASM if node.imm < tables.asms.bound() as u64 => {
                return self.asm(scope, value, tables.asms.get(node.imm as usize));
            }
            Opcode::LOG => {
                self.ty(first_type());
                self.put(" ");
                self.operands(scope, value, 0..count, ", ");
                self.event(node.imm);
            }
            Opcode::CONTRACT_CALL => {
                self.ty(node.ty);
                self.put(" ");
                if node.imm < tables.names.bound() as u64 {
                    self.put(&names::identifier(tables.text(Name(node.imm as u32))));
                    self.put(" ");
                }
                self.operands(scope, value, 0..count, ", ");
            }
            Opcode::READ_REGISTER => self.put(Register(node.imm as u32).reserved_name().unwrap_or("unknown")),
            Opcode::RETD => self.operands(scope, value, 0..count, " "),
            opcode => {
                let list = List::of(opcode);
                for index in 0..count {
                    self.put_if(index > 0, ", ");
                    self.put_if(list.as_ref().is_some_and(|list| list.key == Some(index)), "key ");
                    self.operand(scope, value, index);
                }
                if list.is_some_and(|list| list.has_number) {
                    self.put(", ");
                    push_number(&mut self.out, node.imm);
                }
            }
        }
        self.end_line(body.metadata(value));
    }

    #[inline]
    fn operands(&mut self, scope: &mut Scope<'_>, user: Value, range: Range<usize>, separator: &str) {
        for index in range.clone() {
            if index > range.start {
                self.put(separator);
            }
            self.operand(scope, user, index);
        }
    }

    fn arguments(&mut self, scope: &mut Scope<'_>, user: Value, range: Range<usize>) {
        self.put("(");
        self.operands(scope, user, range, ", ");
        self.put(")");
    }

    /// `inputs to destination`, where the destination is the first operand.
    fn to(&mut self, scope: &mut Scope<'_>, user: Value, inputs: Range<usize>) {
        self.operands(scope, user, inputs, ", ");
        self.put(" to ");
        self.operand(scope, user, 0);
    }

    fn edge(&mut self, scope: &mut Scope<'_>, branch: Value, target: Block, args: Range<usize>) {
        self.put(&scope.labels[target]);
        self.arguments(scope, branch, args);
    }

    fn event(&mut self, word: u64) {
        if word != 0 {
            let Event { version, is_event, is_indexed, element_size, elements } = Event::from_word(word);
            self.put(&format!(
                " log_data(version: {version}, is_event: {is_event}, is_indexed: {is_indexed}, \
                 event_type_size: {element_size}, num_elements: {elements})"
            ));
        }
    }

    fn asm(&mut self, scope: &mut Scope<'_>, value: Value, asm: &AsmData) {
        let names = names::registers(self.tables, asm);
        let name = |register: Register| {
            let declared = || register.slot().and_then(|slot| names.get(slot)).map(|name| &**name);
            register.reserved_name().or_else(declared).unwrap_or("undeclared")
        };
        self.put("(");
        let mut inputs = 0;
        for (index, slot) in asm.slots.iter().enumerate() {
            self.put_if(index > 0, ", ");
            self.put(&names[index]);
            if slot.is_input {
                self.put(": ");
                self.operand(scope, value, inputs);
                inputs += 1;
            }
        }
        self.put(") -> ");
        self.ty(scope.body.ty(value));
        if asm.result != Register::NONE {
            self.put(" ");
            self.put(name(asm.result));
        }
        self.reference(", !", scope.body.metadata(value));
        self.put(" {\n");
        for (index, op) in asm.ops.iter().enumerate() {
            let mnemonic = op.mnemonic.as_str();
            self.put("            ");
            self.put(mnemonic);
            if !op.registers.is_empty() || op.immediate.is_some() {
                self.put(&INDENT[..6_usize.saturating_sub(mnemonic.len())]);
            }
            for &register in &op.registers {
                self.put(" ");
                self.put(name(register));
            }
            if let Some(immediate) = op.immediate.into_option() {
                self.put(" i");
                push_number(&mut self.out, immediate);
            } else if op.metadata == Metadata::NONE && index + 1 < asm.ops.len() {
                self.put(", !");
                push_number(&mut self.out, self.metadata.end_of_opcode().into());
            }
            self.end_line(op.metadata);
        }
        self.put(INDENT);
        self.put("}\n");
    }
}
