//! Makes the function of an [`Outline`], and puts calls in place of its runs.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use super::{
    Outline,
    listing::{Listing, Role, Way},
};
use crate::{
    calls::{end_unreachably, erase_run, fit, new_parameter},
    sequence::{Base, Blueprint},
};

impl Outline {
    fn roles<'l>(&self, listing: &'l Listing, start: usize) -> impl Iterator<Item = &'l Role> + use<'l> {
        listing.places[start..start + self.length].iter().map(|place| &place.role)
    }

    /// The size of the local that stands for the template's parameter `position` in every run.
    fn local_size(&self, module: &Module<'_>, listing: &Listing, position: usize) -> u64 {
        let sizes = self.starts.iter().zip(&self.template.arguments[position]).filter_map(|(&start, operand)| {
            let f = module.function(listing.places[start].function);
            if let Base::Local(local) = operand.base { Some(f.size_of(f.local(local).ty)) } else { None }
        });
        sizes.max().unwrap_or(0)
    }

    pub(super) fn define(&self, module: &mut Module<'_>, listing: &Listing) -> FunctionId {
        let (home, steps) =
            (module.function(listing.places[self.starts[0]].function), listing.run(self.starts[0], self.length));
        // A label has no instruction, and nothing reads its blueprint.
        let blueprint =
            |step: &crate::sequence::Step| Blueprint::of(&home, step.instruction.get().unwrap_or(steps[0].instruction));
        let model: Vec<Blueprint> = steps.iter().map(blueprint).collect();
        let types = self.template.parameter_types(&model);
        let passed: Vec<Type> =
            types.iter().zip(&self.is_private).filter(|(_, private)| !**private).map(|(ty, _)| *ty).collect();
        let sizes: Vec<u64> = (0..types.len()).map(|position| self.local_size(module, listing, position)).collect();
        let params = passed.iter().enumerate().map(|(position, &ty)| new_parameter(module, position, ty)).collect();
        let (name, result_type) = (module.name("outlined"), self.result.map_or(Type::UNIT, |step| model[step].node.ty));
        let function = module.add_function(&Signature::new(name, params, result_type));

        let mut f = module.edit(function);
        let entry = f.add_block("entry", Block::NONE);
        let mut inputs = Vec::new();
        for ((&ty, &is_private), size) in types.iter().zip(&self.is_private).zip(sizes) {
            inputs.push(if is_private {
                let words = f.array_of(Type::U64, size.div_ceil(8));
                let local = f.add_local("moved", words);
                f.append(entry).get_local(local)
            } else {
                f.add_arg(entry, ty)
            });
        }
        self.fill(&mut f, listing, &model, &inputs);
        function
    }

    fn fill(&self, f: &mut Function<'_>, listing: &Listing, model: &[Blueprint], inputs: &[Value]) {
        let (mut blocks, mut results) = (vec![Block::NONE; self.length], vec![Value::NONE; self.length]);
        let mut block = f.entry();
        for (position, role) in self.roles(listing, self.starts[0]).enumerate() {
            match role {
                Role::Label(_) => block = f.add_block("block", Block::NONE),
                Role::Argument => results[position] = f.add_arg(block, model[position].node.ty),
                _ => {}
            }
            blocks[position] = block;
        }
        let mut reverts = FxHashMap::<u64, Block>::default();
        for (position, role) in self.roles(listing, self.starts[0]).enumerate() {
            let (blueprint, end) = (&model[position], Position::end_of(blocks[position]));
            let operands =
                self.template.operands(&mut f.build(end, blueprint.metadata), position, blueprint, [inputs, &results]);
            let Role::Branch(ways) = role else {
                if let Role::Instruction(_) = role {
                    results[position] = blueprint.build(&mut f.build(end, blueprint.metadata), &operands);
                }
                continue;
            };
            let target = |way: &Way| match *way {
                Way::Label(distance) => blocks[position.wrapping_add_signed(distance)],
                Way::Revert(code, metadata) => *reverts.entry(code).or_insert_with(|| {
                    let (failed, code) = (f.add_block("failed", Block::NONE), f.u64(code));
                    f.build(Position::end_of(failed), metadata).instruction(Opcode::REVERT, Type::UNIT, 0, &[code]);
                    failed
                }),
            };
            let targets = ways.iter().map(target).rev().fold(0, |both, target| both << 32 | u64::from(target));
            f.build(end, blueprint.metadata).instruction(blueprint.node.opcode, Type::UNIT, targets, &operands);
        }
        if self.returns {
            let result = self.result.map_or_else(|| f.word(Type::UNIT, 0), |position| results[position]);
            f.build(Position::end_of(block), model[self.length - 1].metadata).ret(result);
        }
    }

    /// Puts a call before each run.
    pub(super) fn call(&self, module: &mut Module<'_>, listing: &Listing, function: FunctionId) -> Vec<Value> {
        let call = |(place, &start): (usize, &usize)| {
            let mut f = module.edit(listing.places[start].function);
            let mut builder = f.before(listing.steps[start].instruction);
            let passed = self.template.arguments.iter().zip(&self.is_private).filter(|(_, private)| !**private);
            let argument = |(position, (arguments, _)): (usize, (&Vec<crate::sequence::Operand>, _))| {
                let ty = builder.tables().signature(function).params[position].ty;
                arguments[place].build(&mut builder, ty)
            };
            let args: Vec<Value> = passed.enumerate().map(argument).collect();
            builder.call(function, &args)
        };
        self.starts.iter().enumerate().map(call).collect()
    }

    /// Erases the run at `start` in favour of `call`.
    pub(super) fn remove(&self, f: &mut Function<'_>, listing: &Listing, start: usize, call: Value) {
        let steps = listing.run(start, self.length);
        if let Some(output) = self.result.map(|position| steps[position].instruction) {
            let ty = f.ty(output);
            let result = fit(&mut f.after(call), call, ty);
            f.replace_uses(output, result);
        }
        let label = |role: &Role| if let Role::Label(block) = *role { Some(block) } else { None };
        let mut blocks: Vec<Block> = self.roles(listing, start).filter_map(label).collect();
        let (home, ends_with_data) =
            (f.block_of(call), self.roles(listing, start).any(|role| *role == Role::Instruction(Opcode::RETD)));
        erase_run(
            f,
            steps
                .iter()
                .filter_map(|step| step.instruction.get())
                .filter(|&value| f.opcode(value).is_instruction())
                .collect::<Vec<_>>()
                .into_iter(),
        );
        for arg in blocks.iter().flat_map(|&block| f.args(block)).copied().collect::<Vec<_>>() {
            let filler = f.filler(f.ty(arg));
            f.replace_uses(arg, filler);
        }

        // The code that follows may use addresses that were computed on the way.
        let onward = blocks.pop_if(|_| self.returns);
        let left: Vec<Value> = blocks.iter().flat_map(|&block| f.instructions(block)).collect();
        left.iter().for_each(|&address| f.move_to(address, Position::end_of(home)));
        left.into_iter().rev().for_each(|value| f.erase_if_dead(value));
        f.erase_blocks(&blocks);
        let metadata = f.metadata(call);
        if let Some(onward) = onward {
            f.retain_args(onward, &vec![false; f.args(onward).len()]);
            f.build(Position::end_of(home), metadata).br(onward, &[]);
        } else if !self.returns {
            end_unreachably(&mut f.build(Position::end_of(home), metadata), ends_with_data);
        }
    }
}
