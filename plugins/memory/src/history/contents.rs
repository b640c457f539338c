//! What a region holds, piece by piece, looking through copies.

use smallvec::{SmallVec, smallvec};
use swayopt_plugin::*;

use super::{Content, History, Record, Time};

/// How many copies are looked through.
const DEPTH: u32 = 6;
/// A region in more pieces than this is not described.
const MAX_PIECES: usize = 160;
/// Nor is a larger one spelt out in bytes.
const MAX_BYTES: u64 = 4096;

/// A run of bytes. Two that are equal, and not `Unwritten`, hold the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Unwritten,
    Zero,
    /// From this byte on, of a value as it lies in memory when it takes `size` bytes.
    Value {
        value: Value,
        size: u64,
        from: u64,
    },
    /// From this byte on, of a constant.
    Constant {
        constant: Constant,
        from: u64,
    },
    /// What the region held after the write at this time, or at the start for 0.
    Memory(Region, Time),
}

/// Pieces in order, each with its offset and size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Contents(pub SmallVec<[(u64, u64, Piece); 4]>);

impl Contents {
    pub fn all(&self, holds: impl Fn(Piece) -> bool) -> bool {
        self.0.iter().all(|&(.., piece)| holds(piece))
    }

    /// Whether two regions with these contents are certainly equal.
    pub fn is_definite(&self) -> bool {
        self.all(|piece| piece != Piece::Unwritten)
    }

    /// The bytes, if all are constant. Those never written count as zero.
    pub fn bytes(&self, f: &Function) -> Option<Vec<u8>> {
        let is_constant = |piece| match piece {
            Piece::Value { value, .. } => f.opcode(value).is_constant(),
            other => !matches!(other, Piece::Memory(..)),
        };
        let total = self.0.last().map_or(0, |&(offset, size, _)| offset + size);
        if total > MAX_BYTES || !self.all(is_constant) {
            return None;
        }
        let image = |constant| {
            Some(constant)
                .filter(|&it| f.size_of(f.tables().constant_data(it).ty) <= MAX_BYTES)
                .and_then(|it| f.tables().constant_image(it))
        };
        let mut bytes = vec![0; total as usize];
        for &(offset, size, piece) in &self.0 {
            let (whole, from) = match piece {
                Piece::Value { value, size, from } => match f.as_word(value) {
                    Some(word) => (word.to_be_bytes().to_vec(), (8 + from).checked_sub(size)?),
                    None => (image(f.as_data(value)?)?, from),
                },
                Piece::Constant { constant, from } => (image(constant)?, from),
                _ => continue,
            };
            bytes[offset as usize..][..size as usize]
                .copy_from_slice(whole.get(from as usize..(from + size) as usize)?);
        }
        Some(bytes)
    }
}

/// The `fixed` value of an object of type `ty`, if it fills the object.
pub fn whole_value(f: &Function, fixed: Option<Constant>, ty: Type) -> Option<Constant> {
    fixed.filter(|&constant| f.size_of(ty) == f.size_of(f.tables().constant_data(constant).ty))
}

/// The initial value of `object`, if nothing ever writes it.
fn fixed_value(f: &Function, object: Object) -> Option<Constant> {
    match object.kind {
        ObjectKind::LOCAL => {
            let local = f.local(Local(object.handle));
            whole_value(f, local.fixed_value(), local.ty)
        }
        ObjectKind::GLOBAL => {
            let global = f.tables().global(Global(object.handle));
            whole_value(f, global.fixed_value(), global.ty)
        }
        _ => None,
    }
}

impl History {
    /// What `region` holds now.
    pub fn contents(&self, f: &Function, region: Region) -> Option<Contents> {
        region.size()?;
        let mut contents = Contents::default();
        self.describe(f, region, self.now, 0, DEPTH, &mut contents)?;
        contents.0.sort_unstable_by_key(|&(offset, ..)| offset);
        Some(contents)
    }

    /// Adds what `region` held before `time`, as the bytes from `offset` on.
    fn describe(
        &self,
        f: &Function,
        region: Region,
        time: Time,
        offset: u64,
        depth: u32,
        out: &mut Contents,
    ) -> Option<()> {
        let mut open: SmallVec<[Region; 4]> = smallvec![region];
        let place = |part: Region| offset + part.start.abs_diff(region.start);
        let add =
            |out: &mut Contents, part: Region, piece| out.0.push((place(part), part.end.abs_diff(part.start), piece));
        for record in self.records(region, time) {
            if matches!(record.content, Content::Loaded(_)) {
                continue;
            }
            if !record.region.is_comparable(region) {
                open.into_iter().for_each(|part| add(out, part, Piece::Memory(part, record.time)));
                return Some(());
            }
            for gap in std::mem::take(&mut open) {
                let part =
                    Region { start: gap.start.max(record.region.start), end: gap.end.min(record.region.end), ..gap };
                if part.start >= part.end {
                    open.push(gap);
                    continue;
                }
                open.extend(
                    [Region { end: part.start, ..gap }, Region { start: part.end, ..gap }]
                        .into_iter()
                        .filter(|rest| rest.start < rest.end),
                );
                match record.content {
                    Content::Copied { source, .. } if depth > 0 => {
                        self.describe(f, within(source, record, part), record.time, place(part), depth - 1, out)?
                    }
                    Content::Stored(value) => {
                        let (size, from) = (record.region.size()?, part.start.abs_diff(record.region.start));
                        add(out, part, Piece::Value { value: f.strip_casts(value), size, from });
                    }
                    Content::Zero => add(out, part, Piece::Zero),
                    _ => add(out, part, Piece::Memory(part, record.time)),
                }
            }
            if out.0.len() > MAX_PIECES {
                return None;
            }
            if open.is_empty() {
                return Some(());
            }
        }
        let object = self.alias.object(region);
        let starts_unwritten =
            object.kind == ObjectKind::LOCAL && f.local(Local(object.handle)).initial == Constant::NONE;
        let fixed = if region.base == Value::NONE { fixed_value(f, object) } else { self.new_constant(region) };
        for part in open {
            let piece = match fixed.zip(u64::try_from(part.start).ok()) {
                Some((constant, from)) => Piece::Constant { constant, from },
                None if starts_unwritten => Piece::Unwritten,
                None => Piece::Memory(part, 0),
            };
            add(out, part, piece);
        }
        Some(())
    }
}

/// The bytes of `source` that the copy `record` put in `part`.
pub fn within(source: Region, record: Record, part: Region) -> Region {
    let shift = source.start - record.region.start;
    Region { start: part.start + shift, end: part.end + shift, ..source }
}
