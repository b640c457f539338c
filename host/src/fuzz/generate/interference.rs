//! Two accesses to one word, with something between them that may or may not reach it another way.
//! Most wrong code in memory passes has this shape, and chance alone would seldom make it.

use super::{
    Generator, Statement, Ty, emit,
    places::{Access, Pointer, Reach, Root},
    value,
};

/// What may come between, apart from a plain access.
const MEDDLERS: [Statement; 12] = [
    Generator::assign,
    Generator::copy,
    Generator::copy,
    Generator::clear,
    Generator::copy_bytes,
    Generator::wide_in_memory,
    Generator::call_statement,
    Generator::call_statement,
    Generator::array_loop,
    Generator::hash,
    Generator::storage,
    Generator::log,
];

impl Generator {
    fn word_in(&mut self, whole: &Pointer) -> Pointer {
        let is_word = |ty: &Ty| matches!(ty, Ty::U64 | Ty::U8 | Ty::Bool);
        if whole.ty.is_dense() && whole.ty.size() >= 8 && (!whole.ty.holds(&is_word) || self.chance(self.style.detours))
        {
            let last = whole.ty.size() - 8;
            let offset = self.random.u64(..=last) / 8 * 8;
            let offset = self.pick(&[offset, last]);
            return self.view(whole, offset, &Ty::U64);
        }
        self.descend(whole.clone(), &is_word)
    }

    /// Another way to `whole`, or to something that only the caller knows to be the same or not.
    fn alias_of(&mut self, whole: &Pointer) -> Pointer {
        let places = self.draft.scope.places.iter().filter(|place| {
            place.writable
                && place.ty == whole.ty
                && !matches!(&place.reach, Reach::Pointer(name) if *name == whole.name)
        });
        let unknown = places.filter(|place| matches!(place.root, Root::Caller | Root::Any)).cloned().collect();
        match self.pick_recent(unknown) {
            Some(place) if self.chance(70) => self.address(&place),
            _ if self.chance(50) => self.take_detour(whole.clone()),
            _ => whole.clone(),
        }
    }

    pub(super) fn interfere(&mut self) {
        let wide = (self.style.wide && self.chance(25)).then(|| self.pointer_to(&Ty::U256, Access::Write));
        let whole = wide.unwrap_or_else(|| self.any_pointer(Access::Write));
        let (alias, word) = (self.alias_of(&whole), self.word_in(&whole));
        let other = if self.chance(65) { self.word_in(&alias) } else { self.alias_of(&word) };
        // Operands come first, so that nothing else stands between the accesses.
        let [first, second, third] = [&word, &other, &word].map(|pointer| match self.chance(50) {
            true => self.constant(&pointer.ty),
            false => self.value(&pointer.ty),
        });
        let condition = self.chance(40).then(|| self.value(&Ty::Bool));
        let mut seen = Vec::new();
        match self.chance(70) {
            true => emit!(self, "store {first} to {word}"),
            false => seen.push(value!(self, "load {word}")),
        }

        let outer = self.draft.scope.focus.replace(alias.into_place());
        let between = |generator: &mut Self| match generator.random.u8(..10) {
            0..4 => generator.store(&second, &other),
            4 => generator.observe(&other),
            _ if generator.draft.nesting > 4 => {}
            5 if whole.ty == Ty::U256 => generator.wide_in_memory(),
            _ => generator.pick(&MEDDLERS)(generator),
        };
        match condition {
            Some(condition) => self.when(&condition, between),
            None => self.nested(between),
        }
        self.draft.scope.focus = outer;

        if self.chance(25) {
            emit!(self, "store {third} to {word}");
        }
        if self.chance(85) {
            seen.push(self.load(&word));
        }
        seen.iter().for_each(|value| self.observe_value(value, &word.ty));
    }
}
