//! One function's locals, blocks and instructions.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use sway_ir::{self as sway, AsmArg, AsmBlock, FuelVmInstruction as Vm, InitAggr, InstOp};
use sway_types::Ident;
use swayopt::ir::{FunctionState, Room};
use swayopt_plugin::{
    Asm, AsmData, AsmOp, AsmSlot, Block, Local, LocalData, Mnemonic, Name, Opcode, Position, Register, Type, Value,
};

use super::{Importer, Symbol};
use crate::convert::{ARITHMETIC, COMPARISONS, REGISTERS, ours};

struct FunctionImporter<'a, 'm, 'eng> {
    module: &'a mut Importer<'m, 'eng>,
    body: FunctionState,
    locals: HashMap<sway::LocalVar, Local>,
    blocks: HashMap<sway::Block, Block>,
    /// An instruction has no type until it is defined or used.
    values: HashMap<sway::Value, Value>,
}

/// An opcode, its immediate and its operands.
type Operation = (Opcode, u64, Vec<sway::Value>);

pub(super) fn import(module: &mut Importer, function: sway::Function) -> Result<FunctionState> {
    let ir = module.ir;
    let (blocks, locals) = (function.num_blocks(ir), function.locals_iter(ir).count());
    let room = Room { values: function.num_instructions(ir) * 3 / 2 + 4, constants: 0, blocks, locals };
    let mut importer = FunctionImporter {
        module,
        body: FunctionState::with_room(room),
        locals: HashMap::new(),
        blocks: HashMap::new(),
        values: HashMap::new(),
    };
    importer.declare(function)?;
    for (_, value) in function.instruction_iter(ir) {
        importer.instruction(value)?;
    }
    Ok(importer.body)
}

impl FunctionImporter<'_, '_, '_> {
    fn name(&mut self, text: &str) -> Name {
        self.module.module.tables.intern_name(text)
    }

    fn declare(&mut self, function: sway::Function) -> Result<()> {
        let ir = self.module.ir;
        for (name, &local) in function.locals_iter(ir) {
            let data = LocalData {
                name: self.name(name),
                ty: self.module.ty(local.get_inner_type(ir))?,
                initial: self.module.initial(local.get_initializer(ir).copied())?,
                mutable: local.is_mutable(ir),
            };
            self.locals.insert(local, self.body.add_local(data));
        }
        for block in function.block_iter(ir) {
            let label = self.name(block.get_label(ir));
            let new = self.body.add_block(label, Block::NONE);
            self.blocks.insert(block, new);
            for &arg in block.arg_iter(ir) {
                let value = self.body.push_arg(new, self.module.type_of(arg)?);
                self.body.set_metadata(value, self.module.metadata(arg.get_metadata(ir)));
                self.body.set_marked_mut(value, arg.get_argument(ir).is_some_and(|arg| !arg.is_immutable));
                self.values.insert(arg, value);
            }
            for instruction in block.instruction_iter(ir) {
                let metadata = self.module.metadata(instruction.get_metadata(ir));
                self.values.insert(instruction, self.body.declare(Position::end_of(new), Type::NONE, metadata));
            }
        }
        Ok(())
    }

    fn operand(&mut self, value: sway::Value) -> Result<Value> {
        if let Some(&known) = self.values.get(&value) {
            if self.body.ty(known) == Type::NONE {
                self.body.set_type(known, self.module.type_of(value)?);
            }
            return Ok(known);
        }
        let &constant = value.get_constant(self.module.ir).context("an operand is defined in no block")?;
        let constant = self.module.initial(Some(constant))?;
        let converted = self.body.constant(&self.module.module.tables, constant);
        self.values.insert(value, converted);
        Ok(converted)
    }

    fn instruction(&mut self, value: sway::Value) -> Result<()> {
        let ir = self.module.ir;
        let op = &value.get_instruction(ir).context("a block holds a value that is no instruction")?.op;
        let (opcode, imm, inputs) = self.operation(op)?;
        let operands = inputs.iter().map(|&input| self.operand(input)).collect::<Result<Vec<_>>>()?;
        // sway-ir finds these types by walking back through the operands, every time it is asked.
        let ty = match op {
            InstOp::UnaryOp { .. } | InstOp::BinaryOp { .. } | InstOp::InitAggr(_) => self.body.ty(operands[0]),
            InstOp::Load(_) => {
                let pointee = self.module.module.tables.pointee(self.body.ty(operands[0]));
                pointee.context("a load through an untyped pointer")?
            }
            _ if opcode == Opcode::WIDE => Type::UNIT,
            _ => self.module.type_of(value)?,
        };
        let new = self.values[&value];
        self.body.set_type(new, ty);
        for (input, operand) in inputs.iter().zip(operands) {
            let span = input.get_metadata(ir).filter(|_| input.is_constant(ir));
            self.body.push_operand(new, operand, self.module.metadata(span));
        }
        self.body.define(new, opcode, imm);
        Ok(())
    }

    fn operation(&mut self, op: &InstOp) -> Result<Operation> {
        Ok(match *op {
            InstOp::UnaryOp { arg, .. } => (Opcode::NOT, 0, vec![arg]),
            InstOp::BinaryOp { op, arg1, arg2 } => (ours(&ARITHMETIC, &op), 0, vec![arg1, arg2]),
            InstOp::Cmp(predicate, a, b) => (ours(&COMPARISONS, &predicate), 0, vec![a, b]),
            InstOp::BitCast(from, _) => (Opcode::BITCAST, 0, vec![from]),
            InstOp::CastPtr(from, _) => (Opcode::CAST_PTR, 0, vec![from]),
            InstOp::PtrToInt(from, _) => (Opcode::PTR_TO_INT, 0, vec![from]),
            InstOp::IntToPtr(from, _) => (Opcode::INT_TO_PTR, 0, vec![from]),
            InstOp::GetLocal(local) => (Opcode::GET_LOCAL, self.locals[&local].into(), vec![]),
            InstOp::GetGlobal(_) | InstOp::GetConfig(_) | InstOp::GetStorageKey(_) => {
                let symbol = Symbol::of(op).expect("these three name symbols");
                (Opcode::GET_GLOBAL, self.module.symbols[&symbol].into(), vec![])
            }
            InstOp::GetElemPtr { base, ref indices, .. } => (Opcode::GET_ELEM_PTR, 0, [&[base], &indices[..]].concat()),
            InstOp::Load(from) => (Opcode::LOAD, 0, vec![from]),
            InstOp::Store { dst_val_ptr, stored_val } => (Opcode::STORE, 0, vec![dst_val_ptr, stored_val]),
            InstOp::MemCopyVal { dst_val_ptr, src_val_ptr } => {
                (Opcode::MEM_COPY_VAL, 0, vec![dst_val_ptr, src_val_ptr])
            }
            InstOp::MemCopyBytes { dst_val_ptr, src_val_ptr, byte_len } => {
                (Opcode::MEM_COPY_BYTES, byte_len, vec![dst_val_ptr, src_val_ptr])
            }
            InstOp::MemClearVal { dst_val_ptr } => (Opcode::MEM_CLEAR_VAL, 0, vec![dst_val_ptr]),
            InstOp::InitAggr(ref init @ InitAggr { aggr_ptr, ref initializers }) => {
                match init.as_repeat_array(self.module.ir) {
                    Some((element, count)) => (Opcode::INIT_AGGR, count as u64, vec![aggr_ptr, element]),
                    None => (Opcode::INIT_AGGR, 0, [&[aggr_ptr], &initializers[..]].concat()),
                }
            }
            InstOp::Alloc { ty, count } => (Opcode::ALLOC, self.module.ty(ty)?.into(), vec![count]),
            InstOp::Call(callee, ref args) => (Opcode::CALL, self.module.functions[&callee].into(), args.clone()),
            InstOp::AsmBlock(ref block, ref args) => {
                let inputs = args.iter().filter_map(|arg| arg.initializer);
                (Opcode::ASM, self.asm(block, args)?.into(), inputs.collect())
            }
            InstOp::Nop => (Opcode::NOP, 0, vec![]),
            InstOp::ContractCall { ref name, params, coins, asset_id, gas, .. } => {
                let method = name.as_ref().map_or(Name::NONE, |name| self.name(name));
                (Opcode::CONTRACT_CALL, method.into(), vec![params, coins, asset_id, gas])
            }
            InstOp::Branch(ref to) => (Opcode::BR, self.blocks[&to.block].into(), to.args.clone()),
            InstOp::ConditionalBranch { cond_value, ref true_block, ref false_block } => {
                let [low, high] = [true_block, false_block].map(|to| u64::from(self.blocks[&to.block]));
                (Opcode::CBR, low | high << 32, [&[cond_value], &true_block.args[..], &false_block.args[..]].concat())
            }
            InstOp::Ret(result, _) => (Opcode::RET, 0, vec![result]),
            InstOp::FuelVm(ref op) => vm_operation(op),
        })
    }

    fn asm(&mut self, block: &AsmBlock, args: &[AsmArg]) -> Result<Asm> {
        let register = |name: &Ident| {
            let declared = args.iter().rposition(|arg| arg.name.as_str() == name.as_str());
            let known = declared.map(Register::declared).or(Register::reserved(name.as_str()));
            known.with_context(|| format!("an asm block uses the unknown register `{name}`"))
        };
        let mut ops = Vec::new();
        for op in &block.body {
            let immediate = op.immediate.as_ref().map(|text| {
                let digits = text.as_str().get(1..).and_then(|digits| digits.parse().ok());
                digits.with_context(|| format!("`{text}` is not an asm immediate"))
            });
            let name = op.op_name.as_str();
            ops.push(AsmOp {
                mnemonic: Mnemonic::new(name).with_context(|| format!("`{name}` is not an asm opcode"))?,
                registers: op.args.iter().map(register).collect::<Result<_>>()?,
                immediate: immediate.transpose()?.into(),
                metadata: self.module.metadata(op.metadata),
            });
        }
        let slots =
            args.iter().map(|arg| AsmSlot { name: self.name(arg.name.as_str()), is_input: arg.initializer.is_some() });
        let data = AsmData {
            slots: slots.collect(),
            ops: ops.into(),
            result: block.return_name.as_ref().map_or(Ok(Register::NONE), register)?,
        };
        Ok(self.module.module.tables.intern_asm(&data))
    }
}

fn vm_operation(op: &Vm) -> Operation {
    match *op {
        Vm::WideUnaryOp { result, arg, .. } => (Opcode::WIDE, Opcode::NOT.into(), vec![result, arg]),
        Vm::WideBinaryOp { op, result, arg1, arg2 } => {
            (Opcode::WIDE, ours(&ARITHMETIC, &op).into(), vec![result, arg1, arg2])
        }
        Vm::WideModularOp { op, result, arg1, arg2, arg3 } => {
            (Opcode::WIDE, ours(&ARITHMETIC, &op).into(), vec![result, arg1, arg2, arg3])
        }
        Vm::WideCmpOp { op, arg1, arg2 } => (Opcode::WIDE_CMP, ours(&COMPARISONS, &op).into(), vec![arg1, arg2]),
        Vm::Log { log_val, log_id, log_data, .. } => {
            (Opcode::LOG, log_data.map_or(0, |event| event.encoded()), vec![log_val, log_id])
        }
        Vm::Smo { recipient, message, message_size, coins } => {
            (Opcode::SMO, 0, vec![recipient, message, message_size, coins])
        }
        Vm::Gtf { index, tx_field_id } => (Opcode::GTF, tx_field_id, vec![index]),
        Vm::ReadRegister(register) => (Opcode::READ_REGISTER, ours(&REGISTERS, &register).0.into(), vec![]),
        Vm::StateLoadWord { key, offset } => (Opcode::STATE_LOAD_WORD, offset, vec![key]),
        Vm::StateLoadQuadWord { load_val, key, number_of_slots } => {
            (Opcode::STATE_LOAD_QUAD_WORD, 0, vec![load_val, key, number_of_slots])
        }
        Vm::StateStoreWord { stored_val, key } => (Opcode::STATE_STORE_WORD, 0, vec![stored_val, key]),
        Vm::StateStoreQuadWord { stored_val, key, number_of_slots } => {
            (Opcode::STATE_STORE_QUAD_WORD, 0, vec![stored_val, key, number_of_slots])
        }
        Vm::StateClear { key, number_of_slots } => (Opcode::STATE_CLEAR, 0, vec![key, number_of_slots]),
        Vm::StateClearSlots { key, number_of_slots } => (Opcode::STATE_CLEAR_SLOTS, 0, vec![key, number_of_slots]),
        Vm::StateReadSlot { load_val, key, offset, len } => {
            (Opcode::STATE_READ_SLOT, 0, vec![load_val, key, offset, len])
        }
        Vm::StateWriteSlot { stored_val, key, len } => (Opcode::STATE_WRITE_SLOT, 0, vec![stored_val, key, len]),
        Vm::StateUpdateSlot { stored_val, key, offset, len } => {
            (Opcode::STATE_UPDATE_SLOT, 0, vec![stored_val, key, offset, len])
        }
        Vm::StatePreload { key } => (Opcode::STATE_PRELOAD, 0, vec![key]),
        Vm::Revert(code) => (Opcode::REVERT, 0, vec![code]),
        Vm::Retd { ptr, len } => (Opcode::RETD, 0, vec![ptr, len]),
        Vm::JmpMem => (Opcode::JMP_MEM, 0, vec![]),
    }
}
