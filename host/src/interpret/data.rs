//! Typed values as bytes: constants, globals, loads and stores.

use swayopt_plugin::{Constant, ConstantKind, Global, GlobalKind, Type};

use super::{
    Bytes, Machine, Step,
    memory::Memory,
    unsupported,
    word::{Cell, Datum, Word},
};

impl Machine<'_> {
    pub(super) fn constant_cells(&self, constant: Constant) -> Step<Vec<Cell>> {
        Memory::grown(0, self.tables.size_of(self.tables.constant_data(constant).ty))?;
        let Some(image) = self.tables.constant_image(constant) else {
            return unsupported("a constant that holds an address");
        };
        let mut cells = Cell::known(&image);
        let mut pending = vec![(constant, image.len() as u64)];
        while let Some((constant, end)) = pending.pop() {
            let data = self.tables.constant_data(constant);
            let start = end - self.tables.size_of(data.ty);
            if data.kind == ConstantKind::UNDEF {
                cells[start as usize..end as usize].fill(Cell::UNWRITTEN);
            }
            let fields = (0..).map_while(|index| self.tables.field(data.ty, index));
            let ends = fields.map(|field| start + field.offset + self.tables.size_of(field.ty));
            pending.extend(data.elements.iter().copied().zip(ends));
        }
        Ok(cells)
    }

    pub(super) fn constant_address(&mut self, constant: Constant) -> Step<Word> {
        if let Some(&address) = self.constants.get(&constant) {
            return Ok(address);
        }
        let data = self.tables.constant_data(constant);
        // The back end emits a constant `slice` as the bytes themselves, however many they are.
        let cells = match (data.ty, data.kind) {
            (Type::SLICE, ConstantKind::BYTES) => Cell::known(&data.bytes),
            _ => self.constant_cells(constant)?,
        };
        let address = self.memory.add_data(&cells)?;
        self.constants.insert(constant, address);
        Ok(address)
    }

    pub(super) fn global_address(&mut self, global: Global) -> Step<Word> {
        let data = self.tables.global(global);
        match (data.kind, data.fixed_value()) {
            (GlobalKind::MUTABLE | GlobalKind::CONFIGURABLE, _) => Ok(self.context.variables[&global]),
            (_, Some(constant)) => self.constant_address(constant),
            _ => unsupported("a global without a value"),
        }
    }

    /// The value of `ty` whose bytes are `cells`.
    pub(super) fn typed(&self, cells: &[Cell], ty: Type) -> Datum {
        if self.tables.is_word(ty) { Datum::Word(Word::from_cells(cells)) } else { Datum::Bytes(cells.into()) }
    }

    pub(super) fn load(&mut self, address: Word, ty: Type) -> Step<Datum> {
        let size = self.tables.size_of(ty);
        if self.tables.is_word(ty) {
            return self.memory.load(address, size).map(Datum::Word);
        }
        self.length(size.into())?;
        Ok(Datum::Bytes(self.memory.read(address, size)?.into()))
    }

    pub(super) fn store(&mut self, address: Word, datum: &Datum, ty: Type) -> Step<()> {
        match datum {
            Datum::Word(word) => self.memory.store(address, *word, self.tables.size_of(ty).min(8)),
            Datum::Bytes(cells) => self.memory.write(address, cells),
        }
    }

    /// The bytes that leave the program when `datum` is logged or returned, unless it leaves as a word.
    pub(super) fn exported(&mut self, datum: &Datum, ty: Type) -> Step<Result<Bytes, Word>> {
        let (bytes, ty) = match datum {
            Datum::Bytes(cells) => (Bytes(cells.to_vec()), ty),
            Datum::Word(word) if !self.tables.is_pointer(ty) => return Ok(Err(*word)),
            Datum::Word(address) => {
                let pointee = self.tables.pointee(ty).unwrap_or(ty);
                (self.bytes(*address, self.tables.size_of(pointee))?, pointee)
            }
        };
        match bytes.0.split_at_checked(8).filter(|_| ty == Type::SLICE) {
            Some((start, length)) => self.bytes(Word::from_cells(start), Word::from_cells(length)).map(Ok),
            None => Ok(Ok(bytes)),
        }
    }
}
