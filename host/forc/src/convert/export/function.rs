//! One function's locals, blocks and instructions.

use anyhow::{Context as _, Result, bail};
use sway_ir::{
    self as sway, AsmArg, AsmBlock, AsmInstruction, BranchToWithArgs, FuelVmInstruction as Vm, InstOp, LogEventData,
    UnaryOpKind,
};
use sway_types::Ident;
use swayopt::ir::FunctionState;
use swayopt_plugin::{
    Asm, Block, Body, Constant, ConstantData, Edge, FunctionId, Global, Handle, Opcode, Register, Type, Use, Value,
};

use super::Exporter;
use crate::convert::{ARITHMETIC, COMPARISONS, REGISTERS, stock};

struct FunctionExporter<'a, 'm, 'eng> {
    module: &'a mut Exporter<'m, 'eng>,
    body: &'m FunctionState,
    result: Type,
    blocks: Vec<Option<sway::Block>>,
    locals: Vec<Option<sway::LocalVar>>,
    values: Vec<Option<sway::Value>>,
}

pub(super) fn export(module: &mut Exporter, id: FunctionId) -> Result<()> {
    let (body, function) = (&module.source.functions[id.index()], module.function(id)?);
    let mut exporter = FunctionExporter {
        result: module.tables.signature(id).result,
        module,
        body,
        blocks: vec![None; body.block_bound()],
        locals: vec![None; body.local_bound()],
        values: vec![None; body.value_bound()],
    };
    exporter.declare_locals(function)?;
    let order = reachable_blocks(body);
    exporter.declare_blocks(function, &order)?;
    order.into_iter().try_for_each(|block| exporter.fill(block))
}

/// Breadth first, so that a block comes after those that dominate it, and a use after its definition.
fn reachable_blocks(body: &Body) -> Vec<Block> {
    let mut seen = vec![false; body.block_bound()];
    let mut order = vec![body.entry()];
    let mut next = 0;
    while let Some(&block) = order.get(next) {
        next += 1;
        let successors = body.successors(block);
        order.extend(successors.filter(|to| !std::mem::replace(&mut seen[to.index()], true)));
    }
    order
}

impl FunctionExporter<'_, '_, '_> {
    fn declare_locals(&mut self, function: sway::Function) -> Result<()> {
        for (local, name) in swayopt::text::local_names(self.module.tables, self.body) {
            let data = self.body.local(local);
            let ty = self.module.ty(data.ty)?;
            let initial = data.initial.get().map(|initial| self.module.constant(initial)).transpose()?;
            let ir = &mut self.module.ir;
            let variable = function.new_local_var(ir, name.into_owned(), ty, initial, data.mutable)?;
            self.locals[local.index()] = Some(variable);
        }
        Ok(())
    }

    /// Adding a block to a function's list scans the whole list, which would take quadratic time.
    /// The back end follows branches, and reads the list only to learn whether the function makes
    /// calls and how many arguments the widest has. So only that call's block is listed.
    fn declare_blocks(&mut self, function: sway::Function, order: &[Block]) -> Result<()> {
        let body = self.body;
        let instructions = order.iter().flat_map(|&block| body.instructions(block));
        let calls = instructions.filter(|&value| body.opcode(value) == Opcode::CALL);
        let listed = calls.max_by_key(|&call| body.operands(call).len()).map(|call| body.block_of(call));

        for &block in order {
            let ir = &mut self.module.ir;
            let label = Some(format!("block{}", block.index()));
            let new = match block {
                _ if block == body.entry() => function.get_entry_block(ir),
                _ if Some(block) == listed => function.create_block(ir, label),
                _ => sway::Block::new(ir, function, label),
            };
            self.blocks[block.index()] = Some(new);
            for (position, &arg) in body.args(block).iter().enumerate() {
                if block != body.entry() {
                    let ty = self.module.ty(body.ty(arg))?;
                    new.new_arg(&mut self.module.ir, ty);
                }
                self.values[arg.index()] = new.get_arg(&self.module.ir, position);
            }
        }
        Ok(())
    }

    fn block(&self, block: Block) -> sway::Block {
        self.blocks[block.index()].expect("every reachable block is declared")
    }

    fn fill(&mut self, block: Block) -> Result<()> {
        let (body, new) = (self.body, self.block(block));
        let mut instructions = Vec::new();
        for value in body.instructions(block) {
            let operands = (0..body.operands(value).len()).map(|index| self.operand(body.use_of(value, index)));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let op = self.operation(value, &operands)?;
            let span = self.module.span(body.metadata(value));
            let ir = &mut self.module.ir;
            let instruction = sway::Value::new_instruction(ir, new, op).add_metadatum(ir, span);
            self.values[value.index()] = Some(instruction);
            instructions.push(instruction);
        }
        new.take_body(&mut self.module.ir, instructions);
        for successor in body.successors(block) {
            self.block(successor).add_pred(&mut self.module.ir, &new);
        }
        Ok(())
    }

    fn operand(&mut self, at: Use) -> Result<sway::Value> {
        let value = self.body.used(at);
        if let Some(known) = self.values[value.index()] {
            return Ok(known);
        }
        let node = self.body.node(value);
        let constant = match node.opcode {
            Opcode::CONST => self.module.constant_of(&ConstantData::word(node.ty, node.imm))?,
            Opcode::DATA => self.module.constant(Constant::at(node.imm as usize))?,
            _ => bail!("a value is used where its definition does not reach"),
        };
        let span = self.module.span(self.body.use_metadata(at));
        let ir = &mut self.module.ir;
        Ok(sway::Value::new_constant(ir, constant).add_metadatum(ir, span))
    }

    fn edge(&self, branch: Value, slot: u32, operands: &[sway::Value]) -> BranchToWithArgs {
        let edge = Edge { branch, slot };
        BranchToWithArgs {
            block: self.block(self.body.target(edge)),
            args: operands[self.body.edge_operands(edge)].to_vec(),
        }
    }

    fn operation(&mut self, value: Value, operands: &[sway::Value]) -> Result<InstOp> {
        let node = *self.body.node(value);
        let (ty, imm, index) = (self.module.ty(node.ty)?, node.imm, node.imm as usize);
        Ok(match (node.opcode, operands) {
            (opcode, &[a, b]) if opcode.is_comparison() => InstOp::Cmp(stock(&COMPARISONS, opcode)?, a, b),
            (opcode, &[arg1, arg2]) if opcode.is_binary() => {
                InstOp::BinaryOp { op: stock(&ARITHMETIC, opcode)?, arg1, arg2 }
            }
            (Opcode::NOT, &[arg]) => InstOp::UnaryOp { op: UnaryOpKind::Not, arg },
            (Opcode::BITCAST, &[from]) => InstOp::BitCast(from, ty),
            (Opcode::CAST_PTR, &[from]) => InstOp::CastPtr(from, ty),
            (Opcode::PTR_TO_INT, &[from]) => InstOp::PtrToInt(from, ty),
            (Opcode::INT_TO_PTR, &[from]) => InstOp::IntToPtr(from, ty),
            (Opcode::GET_LOCAL, []) => InstOp::GetLocal(self.locals[index].context("an erased local")?),
            (Opcode::GET_GLOBAL, []) => self.module.global(Global::at(index))?,
            (Opcode::GET_ELEM_PTR, &[base, ref indices @ ..]) => {
                InstOp::GetElemPtr { base, elem_ptr_ty: ty, indices: indices.to_vec() }
            }
            (Opcode::LOAD, &[from]) => InstOp::Load(from),
            (Opcode::STORE, &[dst_val_ptr, stored_val]) => InstOp::Store { dst_val_ptr, stored_val },
            (Opcode::MEM_COPY_VAL, &[dst_val_ptr, src_val_ptr]) => InstOp::MemCopyVal { dst_val_ptr, src_val_ptr },
            (Opcode::MEM_COPY_BYTES, &[dst_val_ptr, src_val_ptr]) => {
                InstOp::MemCopyBytes { dst_val_ptr, src_val_ptr, byte_len: imm }
            }
            (Opcode::MEM_CLEAR_VAL, &[dst_val_ptr]) => InstOp::MemClearVal { dst_val_ptr },
            (Opcode::ALLOC, &[count]) => InstOp::Alloc { ty: self.module.ty(Type::at(index))?, count },
            (Opcode::CALL, _) => InstOp::Call(self.module.function(FunctionId::at(index))?, operands.to_vec()),
            (Opcode::ASM, _) => self.asm(Asm::at(index), ty, operands)?,
            (Opcode::NOP, []) => InstOp::Nop,
            (Opcode::CONTRACT_CALL, &[params, coins, asset_id, gas]) => {
                InstOp::ContractCall { return_type: ty, name: None, params, coins, asset_id, gas }
            }
            (Opcode::BR, _) => InstOp::Branch(self.edge(value, 0, operands)),
            (Opcode::CBR, &[cond_value, ..]) => InstOp::ConditionalBranch {
                cond_value,
                true_block: self.edge(value, 0, operands),
                false_block: self.edge(value, 1, operands),
            },
            (Opcode::RET, &[result]) => InstOp::Ret(result, self.module.ty(self.result)?),
            _ => InstOp::FuelVm(self.vm_operation(value, operands)?),
        })
    }

    fn vm_operation(&mut self, value: Value, operands: &[sway::Value]) -> Result<Vm> {
        let (opcode, imm) = (self.body.opcode(value), self.body.imm(value));
        let plain = Opcode(imm as u16);
        Ok(match (opcode, operands) {
            (Opcode::WIDE, &[result, arg]) => Vm::WideUnaryOp { op: UnaryOpKind::Not, result, arg },
            (Opcode::WIDE, &[result, arg1, arg2]) => {
                Vm::WideBinaryOp { op: stock(&ARITHMETIC, plain)?, result, arg1, arg2 }
            }
            (Opcode::WIDE, &[result, arg1, arg2, arg3]) => {
                Vm::WideModularOp { op: stock(&ARITHMETIC, plain)?, result, arg1, arg2, arg3 }
            }
            (Opcode::WIDE_CMP, &[arg1, arg2]) => Vm::WideCmpOp { op: stock(&COMPARISONS, plain)?, arg1, arg2 },
            (Opcode::LOG, &[log_val, log_id]) => {
                let [version, is_event, is_indexed, size, high, low, ..] = imm.to_be_bytes();
                let count = u16::from_be_bytes([high, low]);
                let event = LogEventData::new(version, is_event != 0, is_indexed != 0, size, count);
                let log_ty = self.module.ty(self.body.ty(self.body.operand(value, 0)))?;
                Vm::Log { log_val, log_ty, log_id, log_data: (imm != 0).then_some(event) }
            }
            (Opcode::SMO, &[recipient, message, message_size, coins]) => {
                Vm::Smo { recipient, message, message_size, coins }
            }
            (Opcode::GTF, &[index]) => Vm::Gtf { index, tx_field_id: imm },
            (Opcode::READ_REGISTER, []) => Vm::ReadRegister(stock(&REGISTERS, Register(imm as u32))?),
            (Opcode::STATE_LOAD_WORD, &[key]) => Vm::StateLoadWord { key, offset: imm },
            (Opcode::STATE_LOAD_QUAD_WORD, &[load_val, key, number_of_slots]) => {
                Vm::StateLoadQuadWord { load_val, key, number_of_slots }
            }
            (Opcode::STATE_STORE_WORD, &[stored_val, key]) => Vm::StateStoreWord { stored_val, key },
            (Opcode::STATE_STORE_QUAD_WORD, &[stored_val, key, number_of_slots]) => {
                Vm::StateStoreQuadWord { stored_val, key, number_of_slots }
            }
            (Opcode::STATE_CLEAR, &[key, number_of_slots]) => Vm::StateClear { key, number_of_slots },
            (Opcode::STATE_CLEAR_SLOTS, &[key, number_of_slots]) => Vm::StateClearSlots { key, number_of_slots },
            (Opcode::STATE_READ_SLOT, &[load_val, key, offset, len]) => {
                Vm::StateReadSlot { load_val, key, offset, len }
            }
            (Opcode::STATE_WRITE_SLOT, &[stored_val, key, len]) => Vm::StateWriteSlot { stored_val, key, len },
            (Opcode::STATE_UPDATE_SLOT, &[stored_val, key, offset, len]) => {
                Vm::StateUpdateSlot { stored_val, key, offset, len }
            }
            (Opcode::STATE_PRELOAD, &[key]) => Vm::StatePreload { key },
            (Opcode::REVERT, &[code]) => Vm::Revert(code),
            (Opcode::RETD, &[ptr, len]) => Vm::Retd { ptr, len },
            (Opcode::JMP_MEM, []) => Vm::JmpMem,
            _ => bail!("the back end takes no {opcode:?} with {} operands", operands.len()),
        })
    }

    /// Registers are named by position, so that none can hide another or a reserved one.
    fn asm(&mut self, asm: Asm, ty: sway::Type, operands: &[sway::Value]) -> Result<InstOp> {
        let data = self.module.tables.asm_data(asm);
        let name = |register: Register| {
            let declared = register.slot().map(|slot| format!("r{slot}"));
            declared.or(register.reserved_name().map(String::from)).map(Ident::new_no_span)
        };
        let mut inputs = operands.iter().copied();
        let mut args = Vec::new();
        for (position, slot) in data.slots.iter().enumerate() {
            args.push(AsmArg {
                name: name(Register::declared(position)).context("too many asm registers")?,
                initializer: if slot.is_input { inputs.next() } else { None },
            });
        }
        let code = data.ops.iter().map(|op| AsmInstruction {
            op_name: Ident::new_no_span(op.mnemonic.as_str().to_owned()),
            args: op.registers.iter().copied().filter_map(name).collect(),
            immediate: op.immediate.into_option().map(|imm| Ident::new_no_span(format!("i{imm}"))),
            metadata: self.module.span(op.metadata),
        });
        let names = args.iter().map(|arg| arg.name.clone()).collect();
        Ok(InstOp::AsmBlock(AsmBlock::new(names, code.collect(), ty, name(data.result)), args))
    }
}
