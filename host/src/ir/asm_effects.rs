//! The asm half of the effects table: what each VM opcode does, summed up over a block.

use swayopt_plugin::{AsmData, AsmOp, Effects as E, Register};

use super::{
    effects::{
        ANYTHING, B256, CHECKED, CONTRACT_CALL, Length, RANGED_STORAGE_READ, STORAGE_READ, STORAGE_WRITE, TRANSFER,
        Touch, fills, may_write, reads, transaction_field_effects,
    },
    eval::Alu,
};

/// The most accesses that one instruction can list.
const MAX_TOUCHES: usize = 4;

/// What one VM opcode does. Its touches count registers where an instruction's count operands.
struct Behaviour {
    outputs: &'static [usize],
    touches: Vec<Touch>,
    effects: E,
    sets_status: bool,
}

fn behaviour(mnemonic: &str, immediate: u64) -> Option<Behaviour> {
    use Length::{Bytes, Operand, Unknown};
    const FIRST: &[usize] = &[0];
    const QUERY: E = E::MAY_TRAP.union(E::READS_CHAIN);
    let of = |outputs, touches: &[Touch], effects| Behaviour {
        outputs,
        touches: touches.to_vec(),
        effects,
        sets_status: false,
    };
    let alu = |outputs, touches: &[Touch], effects| Behaviour { sets_status: true, ..of(outputs, touches, effects) };
    let at = |unit: u64, touch| Touch { offset: immediate.min(1 << 24) * unit, ..touch };
    if let Some(operation) = Alu::named(mnemonic) {
        return Some(alu(FIRST, &[], if operation.is_checked() { CHECKED } else { E::empty() }));
    }
    let wide = Bytes(if mnemonic.starts_with("wd") { 16 } else { 32 });
    // Bits of the immediate say whether an input of a wide opcode is an address or a number.
    let with_indirect = |mut touches: Vec<Touch>, inputs: &[(usize, u64)]| {
        touches
            .extend(inputs.iter().filter(|(_, bit)| immediate & bit != 0).map(|&(register, _)| reads(register, wide)));
        touches
    };
    Some(match mnemonic {
        "move" | "movi" => alu(FIRST, &[], E::empty()),
        "noop" => alu(&[], &[], E::empty()),
        "mldv" | "niop" => alu(FIRST, &[], CHECKED),
        "lb" => of(FIRST, &[at(1, reads(1, Bytes(1)))], E::empty()),
        "lqw" => of(FIRST, &[at(2, reads(1, Bytes(2)))], E::empty()),
        "lhw" => of(FIRST, &[at(4, reads(1, Bytes(4)))], E::empty()),
        "lw" => of(FIRST, &[at(8, reads(1, Bytes(8)))], E::empty()),
        "sb" => of(&[], &[at(1, fills(0, Bytes(1)))], E::empty()),
        "sqw" => of(&[], &[at(2, fills(0, Bytes(2)))], E::empty()),
        "shw" => of(&[], &[at(4, fills(0, Bytes(4)))], E::empty()),
        "sw" => of(&[], &[at(8, fills(0, Bytes(8)))], E::empty()),
        "mcl" => of(&[], &[fills(0, Operand(1, 1))], E::empty()),
        "mcli" => of(&[], &[fills(0, Bytes(immediate))], E::empty()),
        "mcp" => of(&[], &[reads(1, Operand(2, 1)), fills(0, Operand(2, 1))], E::empty()),
        "mcpi" => of(&[], &[reads(1, Bytes(immediate)), fills(0, Bytes(immediate))], E::empty()),
        "meq" => of(FIRST, &[reads(1, Operand(3, 1)), reads(2, Operand(3, 1))], E::empty()),
        "aloc" => of(&[], &[], E::ALLOCATES | E::MAY_FAULT),
        "cfe" | "cfs" | "cfei" | "cfsi" => {
            of(&[], &[], E::MOVES_STACK | E::MAY_TRAP | E::WRITES_ANY_MEMORY | E::READS_ANY_MEMORY)
        }
        "flag" => of(&[], &[], E::WRITES_FLAG | E::MAY_TRAP),
        "s256" | "k256" => of(&[], &[reads(1, Operand(2, 1)), fills(0, B256)], E::empty()),
        "eck1" | "ecr1" => alu(&[], &[reads(1, Bytes(64)), reads(2, B256), fills(0, Bytes(64))], E::empty()),
        // A length of 0 means 32.
        "ed19" => alu(&[], &[reads(0, B256), reads(1, Bytes(64)), reads(2, Unknown)], E::empty()),
        "ecop" => of(&[], &[reads(3, Unknown), fills(0, Bytes(64))], E::MAY_TRAP),
        "epar" => of(FIRST, &[reads(3, Unknown)], E::MAY_TRAP),
        "wdcm" | "wqcm" => alu(FIRST, &with_indirect(vec![reads(1, wide)], &[(2, 32)]), E::empty()),
        "wdop" | "wqop" | "wddv" | "wqdv" => {
            alu(&[], &with_indirect(vec![reads(1, wide), fills(0, wide)], &[(2, 32)]), CHECKED)
        }
        "wdml" | "wqml" => alu(&[], &with_indirect(vec![fills(0, wide)], &[(1, 16), (2, 32)]), CHECKED),
        "wdmd" | "wqmd" | "wdam" | "wqam" | "wdmm" | "wqmm" => {
            alu(&[], &[reads(1, wide), reads(2, wide), reads(3, wide), fills(0, wide)], CHECKED)
        }
        "gm" | "bhei" | "time" => of(FIRST, &[], E::MAY_TRAP),
        "gtf" => of(FIRST, &[], transaction_field_effects(immediate)),
        "bal" => of(FIRST, &[reads(1, B256), reads(2, B256)], QUERY),
        "csiz" | "bsiz" => of(FIRST, &[reads(1, B256)], QUERY),
        "bhsh" | "cb" => of(&[], &[fills(0, B256)], E::MAY_TRAP),
        "croo" => of(&[], &[reads(1, B256), fills(0, B256)], E::MAY_TRAP),
        "ccp" | "bldd" => of(&[], &[reads(1, B256), fills(0, Operand(3, 1))], E::MAY_TRAP),
        "log" => of(&[], &[], E::OBSERVABLE),
        "logd" => of(&[], &[reads(2, Operand(3, 1))], E::OBSERVABLE),
        "mint" | "burn" => of(&[], &[reads(1, B256)], TRANSFER),
        "tr" => of(&[], &[reads(0, B256), reads(2, B256)], TRANSFER),
        // It fills in an output of the transaction, which lies in memory.
        "tro" => of(&[], &[reads(0, B256), reads(3, B256)], TRANSFER | E::WRITES_ANY_MEMORY),
        "smo" => of(&[], &[reads(0, B256), reads(1, Operand(2, 1))], TRANSFER),
        "call" => of(&[], &[reads(0, Bytes(48)), reads(2, B256)], CONTRACT_CALL),
        "srw" => of(&[0, 1], &[reads(2, B256)], if immediate == 0 { STORAGE_READ } else { RANGED_STORAGE_READ }),
        "srwq" => of(&[1], &[reads(2, B256), fills(0, Operand(3, 32))], STORAGE_READ),
        "srdd" => alu(&[], &[reads(1, B256), may_write(0, Operand(3, 1))], RANGED_STORAGE_READ),
        "srdi" => alu(&[], &[reads(1, B256), may_write(0, Bytes(immediate))], RANGED_STORAGE_READ),
        "spld" => alu(FIRST, &[reads(1, B256)], STORAGE_READ),
        "sww" | "scwq" => of(&[1], &[reads(0, B256)], STORAGE_WRITE),
        "swwq" => of(&[1], &[reads(0, B256), reads(2, Operand(3, 32))], STORAGE_WRITE),
        "sclr" => of(&[], &[reads(0, B256)], STORAGE_WRITE),
        "swrd" => of(&[], &[reads(0, B256), reads(1, Operand(2, 1))], STORAGE_WRITE),
        "supd" => of(&[], &[reads(0, B256), reads(1, Operand(3, 1))], STORAGE_WRITE),
        "swri" | "supi" => of(&[], &[reads(0, B256), reads(1, Bytes(immediate))], STORAGE_WRITE),
        _ => return None,
    })
}

/// Whether the table knows this opcode. One that it does not is taken to do anything.
pub fn is_known_mnemonic(mnemonic: &str) -> bool {
    behaviour(mnemonic, 0).is_some()
}

/// The effects of reading a reserved register.
pub(super) fn register_effects(register: Register) -> E {
    match register {
        Register::OF | Register::ERR => E::READS_STATUS,
        Register::PC | Register::SP | Register::GGAS | Register::CGAS => E::VOLATILE,
        Register::HP => E::READS_HEAP_POINTER,
        Register::SSP | Register::RET | Register::RETL => E::READS_CHAIN,
        Register::FLAG => E::READS_FLAG,
        _ => E::empty(),
    }
}

/// What is known of a register part-way through a block.
#[derive(Clone, Copy)]
enum Content {
    Input {
        operand: usize,
        offset: u64,
    },
    Number(u64),
    /// An address in memory that this block allocated, which nothing else can have seen.
    Fresh,
    Other,
}

/// What a whole asm block does.
#[derive(Clone, Debug, Default)]
pub(super) struct AsmSummary {
    pub effects: E,
    pub touches: Vec<Touch>,
    /// The operands that serve as more than the address of a touch.
    pub exposed_inputs: Vec<usize>,
}

struct Scan {
    summary: AsmSummary,
    slots: Vec<Content>,
    status_set: bool,
    allocated: bool,
}

impl AsmSummary {
    pub(super) fn of(asm: &AsmData) -> Self {
        let mut operands = 0..;
        let slots = asm.slots.iter().map(|slot| {
            let operand = slot.is_input.then(|| operands.next()).flatten();
            operand.map_or(Content::Other, |operand| Content::Input { operand, offset: 0 })
        });
        let mut scan = Scan { summary: Self::default(), slots: slots.collect(), status_set: false, allocated: false };
        asm.ops.iter().for_each(|op| scan.step(op));
        scan.expose(asm.result);
        let mut summary = scan.summary;
        summary.merge_touches();
        if summary.touches.len() > MAX_TOUCHES {
            summary.effects |= E::READS_ANY_MEMORY | E::WRITES_ANY_MEMORY;
            summary.exposed_inputs.extend(summary.touches.drain(..).map(|touch| touch.operand));
        }
        summary.exposed_inputs.sort_unstable();
        summary.exposed_inputs.dedup();
        summary
    }

    /// Leaves one read and one write for each operand where it can, reads first.
    fn merge_touches(&mut self) {
        self.touches.sort_by_key(|touch| (touch.writes, touch.operand, touch.offset));
        self.touches.dedup_by(|next, kept| {
            if (next.writes, next.operand) != (kept.writes, kept.operand) {
                return false;
            }
            if let (Length::Bytes(kept_size), Length::Bytes(next_size)) = (kept.length, next.length) {
                let distance = next.offset - kept.offset;
                kept.definite &= next.definite && distance <= kept_size;
                kept.length = Length::Bytes(kept_size.max(distance.saturating_add(next_size)));
            } else if next != kept {
                (kept.length, kept.definite) = (Length::Unknown, false);
            }
            true
        });
    }
}

impl Scan {
    fn read(&mut self, register: Register) -> Content {
        if let Some(slot) = register.slot() {
            return self.slots.get(slot).copied().unwrap_or(Content::Other);
        }
        match register {
            Register::ZERO | Register::ONE => return Content::Number(register.0.into()),
            Register::HP if self.allocated => return Content::Fresh,
            Register::OF | Register::ERR if self.status_set => self.summary.effects |= E::READS_FLAG,
            _ => self.summary.effects |= register_effects(register),
        }
        Content::Other
    }

    fn expose(&mut self, register: Register) {
        if let Content::Input { operand, .. } = self.read(register) {
            self.summary.exposed_inputs.push(operand);
        }
    }

    fn write(&mut self, register: Register, content: Content) {
        match register.slot().and_then(|slot| self.slots.get_mut(slot)) {
            Some(slot) => *slot = content,
            None => self.summary.effects |= ANYTHING,
        }
    }

    fn touch(&mut self, registers: &[Register], touch: Touch) {
        let length = match touch.length {
            Length::Operand(index, unit) => match registers.get(index).map(|&register| self.read(register)) {
                Some(Content::Input { operand, offset: 0 }) => Length::Operand(operand, unit),
                Some(Content::Number(count)) => Length::Bytes(count.saturating_mul(unit)),
                _ => Length::Unknown,
            },
            fixed => fixed,
        };
        let (named, any) = if touch.writes {
            (E::WRITES_MEMORY, E::WRITES_ANY_MEMORY)
        } else {
            (E::READS_MEMORY, E::READS_ANY_MEMORY)
        };
        self.summary.effects |= E::MAY_FAULT;
        match registers.get(touch.operand).map(|&register| self.read(register)) {
            Some(Content::Input { operand, offset }) => {
                self.summary.effects |= named;
                self.summary.touches.push(Touch { operand, offset: offset + touch.offset, length, ..touch });
            }
            Some(Content::Fresh) => {}
            _ => self.summary.effects |= any,
        }
    }

    fn step(&mut self, op: &AsmOp) {
        let (mnemonic, immediate) = (op.mnemonic.as_str(), op.immediate.unwrap_or(0));
        let Some(behaviour) = behaviour(mnemonic, immediate) else {
            self.summary.effects |= ANYTHING;
            op.registers.iter().for_each(|&register| self.expose(register));
            op.registers
                .iter()
                .filter(|register| register.slot().is_some())
                .for_each(|&register| self.write(register, Content::Other));
            self.allocated = false;
            return;
        };
        self.summary.effects |= behaviour.effects;
        behaviour.touches.iter().for_each(|&touch| self.touch(&op.registers, touch));
        let result = match (mnemonic, op.registers.as_slice()) {
            ("movi", _) => Content::Number(immediate),
            ("move", &[_, source]) => self.read(source),
            ("addi", &[_, source]) => match self.read(source) {
                Content::Input { operand, offset } => {
                    Content::Input { operand, offset: offset + immediate.min(1 << 24) }
                }
                Content::Fresh => Content::Fresh,
                _ => Content::Other,
            },
            (_, registers) => {
                for (index, &register) in registers.iter().enumerate() {
                    if !behaviour.outputs.contains(&index)
                        && !behaviour.touches.iter().any(|touch| touch.operand == index)
                    {
                        self.expose(register);
                    }
                }
                Content::Other
            }
        };
        for &register in behaviour.outputs.iter().filter_map(|&index| op.registers.get(index)) {
            self.write(register, result);
        }
        self.status_set |= behaviour.sets_status;
        if behaviour.effects.contains(E::ALLOCATES) {
            self.allocated = mnemonic == "aloc";
        }
    }
}
