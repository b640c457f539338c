library;

pub struct BufferReader {
    pub ptr: raw_ptr,
}

impl BufferReader {
    pub fn from_first_parameter() -> raw_ptr {
        asm(word) { lw word fp i73; word: raw_ptr }
    }

    pub fn from_second_parameter() -> raw_ptr {
        asm(word) { lw word fp i74; word: raw_ptr }
    }

    pub fn read<T>(ref mut self) -> u64 {
        let word = asm(word, at: self.ptr) { lw word at i0; word: u64 };
        self.ptr = __ptr_add::<u64>(self.ptr, 1);
        word
    }

    pub fn ptr(self) -> raw_ptr {
        self.ptr
    }
}

impl str {
    pub fn as_ptr(self) -> raw_ptr {
        __transmute::<str, (raw_ptr, u64)>(self).0
    }
}

pub fn decode_from_raw_ptr<T>(at: raw_ptr) -> T {
    *asm(at: at) { at: &T }
}

pub fn encode_and_return<T>(value: &T) -> ! {
    __contract_ret(value, __size_of::<T>())
}

pub fn encode_allow_alias<T>(value: &T) -> raw_slice {
    __transmute::<(&T, u64), raw_slice>((value, __size_of::<T>()))
}

pub fn encode_configurable<T>(word: T) -> raw_slice {
    __encode_buffer_as_raw_slice(__encode_buffer_append(__encode_buffer_empty(), word))
}

pub fn abi_decode_in_place<T>(from: raw_ptr, _length: u64, to: raw_ptr) {
    asm(word, from: from, to: to) { lw word from i0; sw to word i0; }
}

pub fn contract_call<T, Arguments>(id: b256, name: raw_slice, arguments: Arguments, coins: u64, asset: b256, gas: u64) -> T {
    let call = (id, __transmute::<raw_slice, (u64, u64)>(name).0, __addr_of(arguments));
    __contract_call(__addr_of(call), coins, asset, gas);
    decode_from_raw_ptr::<T>(asm() { ret: raw_ptr })
}
