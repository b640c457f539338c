// A ledger token with allowances, a supply cap, a transfer fee and an owner who can pause it.
contract;

use std::{hash::Hash, string::String};

configurable {
    NAME: str[12] = __to_str_array("Sample Token"),
    DECIMALS: u8 = 9,
    MAX_SUPPLY: u256 = 0x33b2e3c9fd0803ce8000000u256,
    FEE_BASIS_POINTS: u64 = 25,
    TREASURY: Identity = Identity::Address(Address::from(0x00000000000000000000000000000000000000000000000000000000000000fe)),
}

enum Ownership {
    Unset: (),
    Held: Identity,
    Renounced: (),
}

enum TokenError {
    AlreadyInitialised: (),
    NotOwner: Identity,
    Paused: (),
    CapExceeded: u256,
    InsufficientBalance: (u256, u256),
    InsufficientAllowance: (u256, u256),
}

struct Transfer {
    from: Option<Identity>,
    to: Option<Identity>,
    amount: u256,
}

struct Approval {
    owner: Identity,
    spender: Identity,
    amount: u256,
}

struct PauseChanged {
    paused: bool,
}

struct Payment {
    to: Identity,
    amount: u256,
}

storage {
    ownership: Ownership = Ownership::Unset,
    paused: bool = false,
    supply: u256 = 0,
    balances: StorageMap<Identity, u256> = StorageMap {},
    allowances: StorageMap<(Identity, Identity), u256> = StorageMap {},
}

abi Token {
    fn name() -> String;
    fn decimals() -> u8;
    #[storage(read)]
    fn total_supply() -> u256;
    #[storage(read)]
    fn balance_of(account: Identity) -> u256;
    #[storage(read)]
    fn allowance(owner: Identity, spender: Identity) -> u256;
    #[storage(read, write)]
    fn initialise() -> Identity;
    #[storage(read, write)]
    fn set_paused(paused: bool);
    #[storage(read, write)]
    fn mint(to: Identity, amount: u256);
    #[storage(read, write)]
    fn burn(amount: u256);
    #[storage(read, write)]
    fn approve(spender: Identity, amount: u256);
    #[storage(read, write)]
    fn transfer(to: Identity, amount: u256) -> u256;
    #[storage(read, write)]
    fn transfer_from(from: Identity, to: Identity, amount: u256) -> u256;
    #[storage(read, write)]
    fn transfer_many(payments: Vec<Payment>) -> u256;
}

impl Token for Contract {
    fn name() -> String {
        String::from_ascii_str(from_str_array(NAME))
    }

    fn decimals() -> u8 {
        DECIMALS
    }

    #[storage(read)]
    fn total_supply() -> u256 {
        storage.supply.read()
    }

    #[storage(read)]
    fn balance_of(account: Identity) -> u256 {
        balance(account)
    }

    #[storage(read)]
    fn allowance(owner: Identity, spender: Identity) -> u256 {
        storage.allowances.get((owner, spender)).try_read().unwrap_or(0)
    }

    #[storage(read, write)]
    fn initialise() -> Identity {
        let is_unset = match storage.ownership.read() {
            Ownership::Unset => true,
            _ => false,
        };
        require(is_unset, TokenError::AlreadyInitialised);
        let owner = msg_sender().unwrap();
        storage.ownership.write(Ownership::Held(owner));
        owner
    }

    #[storage(read, write)]
    fn set_paused(paused: bool) {
        only_owner();
        storage.paused.write(paused);
        log(PauseChanged { paused });
    }

    #[storage(read, write)]
    fn mint(to: Identity, amount: u256) {
        only_owner();
        let supply = storage.supply.read() + amount;
        require(supply <= MAX_SUPPLY, TokenError::CapExceeded(supply));
        storage.supply.write(supply);
        credit(to, amount);
        log(Transfer { from: None, to: Some(to), amount });
    }

    #[storage(read, write)]
    fn burn(amount: u256) {
        let from = msg_sender().unwrap();
        debit(from, amount);
        storage.supply.write(storage.supply.read() - amount);
        log(Transfer { from: Some(from), to: None, amount });
    }

    #[storage(read, write)]
    fn approve(spender: Identity, amount: u256) {
        let owner = msg_sender().unwrap();
        storage.allowances.insert((owner, spender), amount);
        log(Approval { owner, spender, amount });
    }

    #[storage(read, write)]
    fn transfer(to: Identity, amount: u256) -> u256 {
        pay(msg_sender().unwrap(), to, amount)
    }

    #[storage(read, write)]
    fn transfer_from(from: Identity, to: Identity, amount: u256) -> u256 {
        let spender = msg_sender().unwrap();
        let allowed = storage.allowances.get((from, spender)).try_read().unwrap_or(0);
        require(allowed >= amount, TokenError::InsufficientAllowance((allowed, amount)));
        if allowed != u256::max() {
            storage.allowances.insert((from, spender), allowed - amount);
        }
        pay(from, to, amount)
    }

    #[storage(read, write)]
    fn transfer_many(payments: Vec<Payment>) -> u256 {
        let from = msg_sender().unwrap();
        let mut received: u256 = 0;
        for payment in payments.iter() {
            received += pay(from, payment.to, payment.amount);
        }
        received
    }
}

#[storage(read)]
fn only_owner() {
    let sender = msg_sender().unwrap();
    let is_owner = match storage.ownership.read() {
        Ownership::Held(owner) => owner == sender,
        _ => false,
    };
    require(is_owner, TokenError::NotOwner(sender));
}

#[storage(read)]
fn balance(account: Identity) -> u256 {
    storage.balances.get(account).try_read().unwrap_or(0)
}

#[storage(read, write)]
fn credit(account: Identity, amount: u256) {
    storage.balances.insert(account, balance(account) + amount);
}

#[storage(read, write)]
fn debit(account: Identity, amount: u256) {
    let held = balance(account);
    require(held >= amount, TokenError::InsufficientBalance((held, amount)));
    storage.balances.insert(account, held - amount);
}

/// Returns what is left of `amount` after the fee.
#[storage(read, write)]
fn pay(from: Identity, to: Identity, amount: u256) -> u256 {
    require(!storage.paused.read(), TokenError::Paused);
    let fee = amount * FEE_BASIS_POINTS.as_u256() / 10_000;
    debit(from, amount);
    credit(to, amount - fee);
    if fee > 0 {
        credit(TREASURY, fee);
    }
    log(Transfer { from: Some(from), to: Some(to), amount });
    amount - fee
}

// The last call of each test is the one that is measured.

const ALICE: Identity = Identity::Address(Address::from(0xa11ce00000000000000000000000000000000000000000000000000000000001));
const BOB: Identity = Identity::ContractId(ContractId::from(0xb0b0000000000000000000000000000000000000000000000000000000000002));

/// Makes the caller the owner and a holder, and returns it.
fn funded(contract_id: b256) -> Identity {
    let token = abi(Token, contract_id);
    let me = token.initialise();
    token.mint(me, 1_000_000);
    me
}

#[test]
fn name() {
    assert(abi(Token, CONTRACT_ID).name() == String::from_ascii_str("Sample Token"));
}

#[test]
fn decimals() {
    assert_eq(abi(Token, CONTRACT_ID).decimals(), 9);
}

#[test]
fn total_supply() {
    let _ = funded(CONTRACT_ID);
    assert_eq(abi(Token, CONTRACT_ID).total_supply(), 1_000_000);
}

#[test]
fn balance_of() {
    let me = funded(CONTRACT_ID);
    assert_eq(abi(Token, CONTRACT_ID).balance_of(me), 1_000_000);
}

#[test]
fn allowance() {
    let token = abi(Token, CONTRACT_ID);
    let me = funded(CONTRACT_ID);
    token.approve(ALICE, 77);
    assert_eq(token.allowance(me, ALICE), 77);
}

#[test]
fn initialise() {
    assert(abi(Token, CONTRACT_ID).initialise().is_address());
}

#[test]
fn set_paused() {
    let _ = funded(CONTRACT_ID);
    abi(Token, CONTRACT_ID).set_paused(true);
}

#[test]
fn mint() {
    let _ = funded(CONTRACT_ID);
    abi(Token, CONTRACT_ID).mint(ALICE, 500);
}

#[test]
fn burn() {
    let _ = funded(CONTRACT_ID);
    abi(Token, CONTRACT_ID).burn(500);
}

#[test]
fn approve() {
    abi(Token, CONTRACT_ID).approve(BOB, 500);
}

#[test]
fn transfer() {
    let _ = funded(CONTRACT_ID);
    assert_eq(abi(Token, CONTRACT_ID).transfer(ALICE, 40_000), 39_900);
}

#[test(should_revert = "18446744073709486080")]
fn transfer_too_much() {
    let _ = funded(CONTRACT_ID);
    let _ = abi(Token, CONTRACT_ID).transfer(ALICE, 2_000_000);
}

#[test]
fn transfer_from() {
    let token = abi(Token, CONTRACT_ID);
    let me = funded(CONTRACT_ID);
    token.approve(me, 50_000);
    assert_eq(token.transfer_from(me, BOB, 40_000), 39_900);
}

#[test]
fn transfer_many() {
    let _ = funded(CONTRACT_ID);
    let mut payments = Vec::new();
    payments.push(Payment { to: ALICE, amount: 40_000 });
    payments.push(Payment { to: BOB, amount: 80_000 });
    payments.push(Payment { to: ALICE, amount: 10 });
    assert_eq(abi(Token, CONTRACT_ID).transfer_many(payments), 119_710);
}
