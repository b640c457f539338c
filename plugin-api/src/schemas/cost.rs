//! What a function is expected to cost on the target.

crate::schema! {
    /// The target's estimate for one function. `repeat` and `--stats` measure progress by it.
    pub struct Cost("cost", 1) {
        size: u64,
        gas: u64,
    }
}

impl Cost {
    /// An estimate of `size` bytes of code, and `gas` for one call without its callees.
    pub fn new(size: u64, gas: u64) -> Self {
        Self { size: vec![size].into(), gas: vec![gas].into() }
    }

    /// Bytes of code.
    pub fn size(&self) -> u64 {
        self.size[0]
    }

    /// Gas for one call, without its callees.
    pub fn gas(&self) -> u64 {
        self.gas[0]
    }
}
