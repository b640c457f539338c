library;

pub trait PartialEq {
    fn eq(self, other: Self) -> bool;
}

impl PartialEq for u64 {
    fn eq(self, other: u64) -> bool {
        __eq(self, other)
    }
}
