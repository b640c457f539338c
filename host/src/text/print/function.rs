//! Writes a function's signature, locals and blocks.

use std::borrow::Cow;

use swayopt_plugin::{
    Block, Body, Dominators, FunctionFlags, FunctionId, Handle, Local, Metadata, Opcode, ParamFlags, SideTable,
    Signature, Value,
};

use super::{Printer, names, push_number};
use crate::{
    text::syntax::{DIRECTIVE, PARAM_DIRECTIVES},
    verify::{Part, Place},
};

pub(super) const INDENT: &str = "        ";
const UNNAMED: u32 = u32::MAX;

/// In the order that the compiler's parser takes them.
const KEYWORDS: [(FunctionFlags, &str); 4] = [
    (FunctionFlags::PUBLIC, "pub "),
    (FunctionFlags::ORIGINAL_ENTRY, "entry_orig "),
    (FunctionFlags::ENTRY, "entry "),
    (FunctionFlags::FALLBACK, "fallback "),
];

/// The names within one function.
pub(super) struct Scope<'a> {
    pub id: FunctionId,
    pub body: &'a Body,
    pub labels: SideTable<Block, Cow<'a, str>>,
    pub locals: SideTable<Local, Cow<'a, str>>,
    params: Vec<Cow<'a, str>>,
    values: Vec<Naming>,
    next_number: u32,
    numbers_by_handle: bool,
    /// The number of each operand of the current instruction that is a constant.
    constant_numbers: Vec<u32>,
}

/// A constant is written once for each block and span that it is used with, so it also keeps the last of those.
#[derive(Clone, Copy)]
struct Naming {
    number: u32,
    block: Block,
    metadata: Metadata,
}

impl Scope<'_> {
    fn renumber(&mut self, value: Value) {
        self.values[value.index()].number = if self.numbers_by_handle { value.0 } else { self.next_number };
        self.next_number += 1;
    }
}

impl<'a> Printer<'a> {
    pub(super) fn function(&mut self, id: FunctionId) {
        let (tables, body) = (self.tables, self.module.body(id));
        let signature = tables.signature(id);
        let blocks = block_order(body);
        let mut scope = Scope {
            id,
            body,
            labels: names::labels(tables, body, &blocks),
            locals: SideTable::filled(body.local_bound(), Cow::Borrowed("erased")),
            params: names::params(tables, &signature.params),
            values: vec![Naming { number: UNNAMED, block: Block::NONE, metadata: Metadata::NONE }; body.value_bound()],
            next_number: 0,
            numbers_by_handle: self.is_for_diff,
            constant_numbers: Vec::new(),
        };
        self.signature(&scope, signature);
        let mut is_first = true;
        for (local, name) in names::local_names(tables, body) {
            let data = body.local(local);
            self.put(INDENT);
            self.mark(Place::Function(id, Part::Local(local)));
            self.put("local ");
            self.put_if(data.mutable, "mut ");
            self.ty(data.ty);
            self.put(" ");
            self.put(&name);
            self.initial(data.initial);
            self.put("\n");
            (scope.locals[local], is_first) = (name, false);
        }
        for block in blocks {
            self.put_if(!std::mem::take(&mut is_first), "\n");
            self.label(&mut scope, block);
            for value in body.instructions(block) {
                self.constants(&mut scope, value);
                self.instruction(&mut scope, value);
            }
        }
        self.put("    }\n");
    }

    fn signature(&mut self, scope: &Scope<'_>, signature: &Signature) {
        self.put("    ");
        self.mark(Place::Function(scope.id, Part::Signature));
        for (_, keyword) in KEYWORDS.iter().filter(|(flag, _)| signature.flags.contains(*flag)) {
            self.put(keyword);
        }
        self.put("fn ");
        self.out.push_str(&self.function_names[scope.id]);
        if let Some(selector) = signature.selector.into_option() {
            self.put(&format!("<{}>", hex::encode(selector)));
        }
        self.put("(");
        for (index, (param, name)) in signature.params.iter().zip(&scope.params).enumerate() {
            self.put_if(index > 0, ", ");
            self.put_if(param.flags.contains(ParamFlags::MUTABLE), "mut ");
            self.put(name);
            self.reference(" !", param.metadata);
            self.put(": ");
            self.ty(param.ty);
        }
        self.put(") -> ");
        self.ty(signature.result);
        self.reference(", !", signature.metadata);
        self.put(" {\n");
        for (word, flag) in PARAM_DIRECTIVES {
            let marked = signature.params.iter().zip(&scope.params).filter(|(param, _)| param.flags.contains(flag));
            let names: Vec<&str> = marked.map(|(_, name)| &**name).collect();
            if !names.is_empty() {
                self.put(&format!("{INDENT}// {DIRECTIVE} {word} {}\n", names.join(" ")));
            }
        }
    }

    fn label(&mut self, scope: &mut Scope<'_>, block: Block) {
        let body = scope.body;
        self.put(INDENT);
        self.mark(Place::Function(scope.id, Part::Block(block)));
        self.put(&scope.labels[block]);
        self.put("(");
        for (index, &arg) in body.args(block).iter().enumerate() {
            let is_param = block == body.entry();
            // The compiler's parser would take the start of such a name for the keyword.
            let needs_keyword = is_param && scope.params.get(index).is_some_and(|name| name.starts_with("mut"));
            self.put_if(index > 0, ", ");
            self.put_if(body.node(arg).marked_mut || needs_keyword, "mut ");
            self.value(scope, arg);
            self.reference(" !", if is_param { Metadata::NONE } else { body.metadata(arg) });
            self.put(": ");
            self.ty(body.ty(arg));
        }
        self.put("):\n");
    }

    /// Defines the constants that `user` needs.
    #[inline]
    fn constants(&mut self, scope: &mut Scope<'_>, user: Value) {
        let body = scope.body;
        scope.constant_numbers.clear();
        for (index, &operand) in body.operands(user).iter().enumerate() {
            let node = body.node(operand);
            if node.opcode.is_constant() {
                let (block, metadata) = (body.block_of(user), body.use_pool[body.use_of(user, index).index()].metadata);
                let metadata = if self.is_for_diff { Metadata::NONE } else { metadata };
                let last = scope.values[operand.index()];
                if (last.block, last.metadata) != (block, metadata) {
                    scope.values[operand.index()] = Naming { block, metadata, ..last };
                    scope.renumber(operand);
                    self.put(INDENT);
                    self.value(scope, operand);
                    self.put(" = const ");
                    match body.as_data(operand) {
                        Some(data) => self.types.constant(&mut self.out, data, 0),
                        None => self.types.word(&mut self.out, node.ty, node.imm),
                    }
                    self.end_line(metadata);
                }
            }
            scope.constant_numbers.push(if node.opcode.is_constant() {
                scope.values[operand.index()].number
            } else {
                UNNAMED
            });
        }
    }

    /// Operand `index` of `user`, whose constants have just been defined.
    #[inline]
    pub(super) fn operand(&mut self, scope: &mut Scope<'_>, user: Value, index: usize) {
        match scope.constant_numbers.get(index) {
            Some(&UNNAMED) => self.value(scope, scope.body.operand(user, index)),
            Some(&number) => self.numbered(number),
            None => self.put("missing"),
        }
    }

    #[inline(always)]
    pub(super) fn value(&mut self, scope: &mut Scope<'_>, value: Value) {
        match scope.values[value.index()].number {
            UNNAMED => self.unnumbered(scope, value),
            number => self.numbered(number),
        }
    }

    /// Writes `value`, which is neither erased nor a parameter.
    #[inline(always)]
    pub(super) fn definition(&mut self, scope: &mut Scope<'_>, value: Value) {
        if scope.values[value.index()].number == UNNAMED {
            scope.renumber(value);
        }
        self.numbered(scope.values[value.index()].number);
    }

    fn unnumbered(&mut self, scope: &mut Scope<'_>, value: Value) {
        let node = scope.body.node(value);
        if node.opcode == Opcode::ERASED {
            return self.put("erased");
        }
        if node.opcode == Opcode::ARG
            && scope.body.block_of(value) == scope.body.entry()
            && let Some(name) = scope.params.get(node.imm as usize)
        {
            return self.put(name);
        }
        self.definition(scope, value);
    }

    #[inline(always)]
    fn numbered(&mut self, number: u32) {
        self.out.push('v');
        push_number(&mut self.out, number.into());
    }
}

/// The written order, unless a use would then precede its definition, which the compiler's parser
/// cannot read. In that case each block waits for its dominators, and unreachable ones come last.
fn block_order(body: &Body) -> Vec<Block> {
    let written: Vec<_> = body.blocks().collect();
    if written.len() < 3 {
        return written;
    }
    let mut placed = vec![false; body.block_bound()];
    let in_order = written.iter().all(|&block| {
        placed[block.index()] = true;
        let is_placed = |&value: &Value| placed.get(body.block_of(value).index()) != Some(&false);
        body.instructions(block).all(|user| body.operands(user).iter().all(is_placed))
    });
    if in_order {
        return written;
    }
    let dominators = Dominators::of(body);
    let (reachable, unreachable): (Vec<_>, Vec<_>) = written.iter().partition(|&&block| dominators.is_reachable(block));
    let mut order = Vec::with_capacity(written.len());
    placed.fill(false);
    for block in reachable {
        let start = order.len();
        let chain = std::iter::successors(Some(block), |&block| dominators.parent(block));
        order.extend(chain.take_while(|block| !std::mem::replace(&mut placed[block.index()], true)));
        order[start..].reverse();
    }
    order.extend(unreachable);
    order
}
