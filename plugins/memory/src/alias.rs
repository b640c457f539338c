//! `alias`: traces each address to its object, and finds the objects whose address escapes.
//!
//! It does not follow addresses through memory or out of calls: those are unknown, and their objects
//! count as escaped.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::function_analysis::<Alias>("Trace addresses to objects and byte ranges", analyse)
    .aliases(&["escaped-symbols"])
    .requires(&["summaries", "postorder"]);

/// How often the guess that a loop keeps an address in its object is retried.
const GUESSES: usize = 3;
/// `gm` selectors that give an address: the caller and the base asset id.
const GM_ADDRESSES: [u64; 2] = [2, 6];

fn analyse(f: &Function) -> Facts {
    let summaries: Summaries = f.analysis();
    let heap_is_watched = summaries.of_module().contains(Effects::READS_HEAP_POINTER);
    trace(f, &f.postorder(), heap_is_watched, |callee, position| summaries.param(callee, position)).alias.into()
}

pub struct Traced {
    pub alias: Alias,
    /// Whether the function lets each object's address escape.
    pub escapes: Vec<bool>,
}

struct Tracer<'a, 'f> {
    f: &'a Function<'f>,
    places: Vec<Place>,
    objects: Vec<Object>,
    global_objects: SideTable<Global, u32>,
    visited: SideTable<Block, bool>,
    /// The values that point into a named object.
    addresses: Vec<Value>,
    /// Loop arguments that were guessed to stay in one object.
    guessed: Vec<Value>,
}

/// `heap_is_watched` says that some code reads `$hp`, and so can find any allocation.
pub fn trace(
    f: &Function,
    order: &Postorder,
    heap_is_watched: bool,
    param: impl Fn(FunctionId, usize) -> ParamUse,
) -> Traced {
    let mut refuted = SideTable::<Value, bool>::new(0);
    let mut attempt = 0;
    let tracer = loop {
        let mut tracer = Tracer::new(f);
        order.reversed().for_each(|block| tracer.visit(block, |arg| attempt < GUESSES && !refuted[arg]));
        let wrong: Vec<_> = tracer.guessed.iter().copied().filter(|&arg| !tracer.guess_holds(arg)).collect();
        if wrong.is_empty() {
            break tracer;
        }
        wrong.into_iter().for_each(|arg| refuted[arg] = true);
        attempt += 1;
    };

    let mut escapes = vec![false; tracer.objects.len()];
    for &address in &tracer.addresses {
        let object = tracer.places[address.index()].object as usize;
        escapes[object] = escapes[object] || f.uses(address).any(|at| tracer.leaks(at, &param));
    }
    let Tracer { mut places, mut objects, .. } = tracer;
    // Making a constant is no edit, so it must not change the result.
    places.truncate(f.values().rfind(|&value| !f.opcode(value).is_constant()).map_or(0, |last| last.index() + 1));
    for (object, &escapes) in objects.iter_mut().zip(&escapes) {
        if object.exposure == Exposure::PRIVATE && (escapes || (heap_is_watched && object.kind == ObjectKind::HEAP)) {
            object.exposure = Exposure::EXPOSED;
        }
    }
    Traced { alias: Alias { places: places.into(), objects: objects.into() }, escapes }
}

impl<'a, 'f> Tracer<'a, 'f> {
    fn new(f: &'a Function<'f>) -> Self {
        let shared = |kind| Object { kind, exposure: Exposure::EXPOSED, handle: 0 };
        let locals = (0..f.local_bound()).map(Local::at).map(|local| {
            let exposure = if f.local(local).fixed_value().is_some() { Exposure::CONSTANT } else { Exposure::PRIVATE };
            Object { kind: ObjectKind::LOCAL, exposure, handle: local.0 }
        });
        let mut objects = Vec::with_capacity(f.local_bound() + f.params().len() + 8);
        objects.extend([shared(ObjectKind::UNKNOWN), shared(ObjectKind::ENVIRONMENT)]);
        objects.extend(locals);
        Self {
            f,
            places: (0..f.value_bound()).map(|index| Place::unknown(Value::at(index))).collect(),
            objects,
            global_objects: SideTable::new(0),
            visited: SideTable::new(f.block_bound()),
            addresses: Vec::with_capacity(f.instruction_count()),
            guessed: Vec::new(),
        }
    }

    fn new_object(&mut self, kind: ObjectKind, exposure: Exposure, handle: u32) -> Place {
        self.objects.push(Object { kind, exposure, handle });
        start_of(self.objects.len() as u32 - 1)
    }

    fn object(&self, value: Value) -> u32 {
        self.places[value.index()].object
    }

    fn is_named(&self, value: Value) -> bool {
        self.object(value) > Alias::ENVIRONMENT_OBJECT
    }

    fn record(&mut self, value: Value, place: Option<Place>) {
        if let Some(place) = place {
            self.places[value.index()] = place;
            if self.is_named(value) {
                self.addresses.push(value);
            }
        }
    }

    fn visit(&mut self, block: Block, may_guess: impl Fn(Value) -> bool) {
        let f = self.f;
        for &arg in f.args(block) {
            let place = if block == f.entry() { self.param_place(arg) } else { self.join_place(arg, may_guess(arg)) };
            self.record(arg, place);
        }
        for instruction in f.instructions(block) {
            // Nothing is known of what is loaded or returned.
            if !matches!(f.ty(instruction), Type::UNIT) && !matches!(f.opcode(instruction), Opcode::LOAD | Opcode::CALL)
            {
                let place = self.instruction_place(instruction);
                self.record(instruction, place);
            }
        }
        self.visited[block] = true;
    }

    fn param_place(&mut self, arg: Value) -> Option<Place> {
        let f = self.f;
        let param = f.signature().params.get(f.imm(arg) as usize).filter(|param| f.tables().is_pointer(param.ty))?;
        let exposure = if param.flags.contains(ParamFlags::EXCLUSIVE) { Exposure::PRIVATE } else { Exposure::EXPOSED };
        Some(self.new_object(ObjectKind::PARAM, exposure, arg.0))
    }

    fn join_place(&mut self, arg: Value, may_guess: bool) -> Option<Place> {
        let f = self.f;
        let (mut object, mut is_guess) = (None, false);
        for (from, source) in f.predecessors(f.block_of(arg)).zip(f.arg_sources(arg)) {
            if !self.visited[from] {
                is_guess = true;
            } else if self.object(source) == Place::UNKNOWN_OBJECT
                || *object.get_or_insert(self.object(source)) != self.object(source)
            {
                return None;
            }
        }
        let object = object.filter(|_| may_guess || !is_guess)?;
        if is_guess {
            self.guessed.push(arg);
        }
        Some(Place { object, base: arg, offset: 0 })
    }

    fn guess_holds(&self, arg: Value) -> bool {
        let mut sources = self.f.predecessors(self.f.block_of(arg)).zip(self.f.arg_sources(arg));
        sources.all(|(from, source)| !self.visited[from] || self.object(source) == self.object(arg))
    }

    fn instruction_place(&mut self, instruction: Value) -> Option<Place> {
        let f = self.f;
        let within =
            |object| (object != Place::UNKNOWN_OBJECT).then_some(Place { object, base: instruction, offset: 0 });
        if let Some((base, distance)) = f.address_step(instruction) {
            let place = self.places[base.index()];
            return Some(Place { offset: place.offset + distance, ..place });
        }
        match (f.opcode(instruction), f.operands(instruction)) {
            (Opcode::GET_LOCAL, _) => f.as_local(instruction).map(|local| start_of(Alias::object_of(local))),
            (Opcode::GET_GLOBAL, _) => f.as_global(instruction).map(|global| self.global_place(global)),
            (Opcode::ALLOC, _) => Some(self.new_object(ObjectKind::HEAP, Exposure::PRIVATE, instruction.0)),
            (Opcode::GET_ELEM_PTR, &[base, ..]) => within(self.object(base)),
            // A `sub` is left out: it may give the distance from an address that came by another way.
            (Opcode::ADD, &[a, b]) if !self.is_named(b) => {
                // A number from the environment may be the distance rather than the address.
                within(self.object(a)).filter(|_| self.is_named(a) || f.tables().is_pointer(f.ty(a)))
            }
            (Opcode::ADD, &[a, b]) if !self.is_named(a) && !f.tables().is_pointer(f.ty(a)) => within(self.object(b)),
            _ if points_into_environment(f, instruction) => within(Alias::ENVIRONMENT_OBJECT),
            _ => None,
        }
    }

    fn global_place(&mut self, global: Global) -> Place {
        if self.global_objects[global] == Place::UNKNOWN_OBJECT {
            let is_fixed = self.f.tables().global(global).fixed_value().is_some();
            let exposure = if is_fixed { Exposure::CONSTANT } else { Exposure::EXPOSED };
            self.global_objects[global] = self.new_object(ObjectKind::GLOBAL, exposure, global.0).object;
        }
        start_of(self.global_objects[global])
    }

    /// Whether the address at `at` goes where its object is not tracked.
    fn leaks(&self, at: Use, param: impl Fn(FunctionId, usize) -> ParamUse) -> bool {
        let f = self.f;
        let (user, object) = (f.user(at), self.object(f.used(at)));
        if !self.visited[f.block_of(user)] {
            return true;
        }
        match f.opcode(user) {
            Opcode::BR | Opcode::CBR => f.fed_arg(at).is_none_or(|(_, arg)| self.object(arg) != object),
            Opcode::CALL => f.as_call(user).is_none_or(|callee| param(callee, f.operand_index(at)).captured != 0),
            Opcode::INIT_AGGR | Opcode::GET_ELEM_PTR => f.operand_index(at) != 0,
            _ if self.object(user) == object => false,
            // The distance between two addresses in one object gives neither away.
            Opcode::SUB | Opcode::EQ | Opcode::LT | Opcode::GT => {
                f.operands(user).iter().any(|&each| self.object(each) != object)
            }
            _ => !f.only_addresses(at),
        }
    }
}

fn start_of(object: u32) -> Place {
    Place { object, base: Value::NONE, offset: 0 }
}

/// Whether `instruction`, if it gives an address, gives one in the transaction or a call frame.
fn points_into_environment(f: &Function, instruction: Value) -> bool {
    match f.opcode(instruction) {
        Opcode::GTF => true,
        Opcode::READ_REGISTER => f.imm(instruction) == u64::from(Register::FP.0),
        Opcode::ASM => {
            f.as_asm(instruction).map(|asm| f.tables().asm_data(asm)).is_some_and(|asm| match asm.ops.as_slice() {
                [] => asm.result == Register::FP,
                [op] if op.mnemonic.as_str() == "gm" => {
                    op.registers.first() == Some(&asm.result) && GM_ADDRESSES.contains(&op.immediate.unwrap_or(0))
                }
                _ => false,
            })
        }
        _ => false,
    }
}
