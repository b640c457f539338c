// A vault that issues shares for one asset, and streams rewards to its shareholders.
contract;

use std::{asset::transfer, block::height, call_frames::msg_asset_id, context::msg_amount, hash::Hash};

configurable {
    ASSET: AssetId = AssetId::zero(),
    /// Shares that nobody owns, which make it costly to inflate the price of the first real ones.
    VIRTUAL_SHARES: u64 = 1_000_000,
    LOCK_BLOCKS: u32 = 0,
    PERFORMANCE_FEE_BASIS_POINTS: u16 = 1_000,
}

const PRECISION: u256 = 1_000_000_000_000_000_000;

#[error_type]
enum VaultError {
    #[error(m = "The vault does not hold this asset.")]
    WrongAsset: AssetId,
    #[error(m = "The amount is zero.")]
    ZeroAmount: (),
    #[error(m = "The deposit would exceed the cap.")]
    CapExceeded: u64,
    #[error(m = "The account has too few shares.")]
    InsufficientShares: u64,
    #[error(m = "The shares are still locked.")]
    Locked: u32,
    #[error(m = "Only the manager may do this.")]
    NotManager: (),
    #[error(m = "The result does not fit 64 bits.")]
    Overflow: (),
}

enum Rounding {
    Down: (),
    Up: (),
}

struct Totals {
    assets: u64,
    shares: u64,
    cap: u64,
    reward_per_share: u256,
}

struct Position {
    shares: u64,
    unlocks_at: u32,
    reward_index: u256,
    unclaimed: u64,
}

struct Deposited {
    caller: Identity,
    receiver: Identity,
    assets: u64,
    shares: u64,
}

struct Redeemed {
    owner: Identity,
    receiver: Identity,
    assets: u64,
    shares: u64,
}

struct RewardsAdded {
    amount: u64,
    fee: u64,
    reward_per_share: u256,
}

struct Claimed {
    account: Identity,
    amount: u64,
}

impl Totals {
    fn to_shares(self, assets: u64, rounding: Rounding) -> u64 {
        mul_div(assets, self.shares + VIRTUAL_SHARES, self.assets + 1, rounding)
    }

    fn to_assets(self, shares: u64, rounding: Rounding) -> u64 {
        mul_div(shares, self.assets + 1, self.shares + VIRTUAL_SHARES, rounding)
    }
}

storage {
    manager: Option<Identity> = None,
    totals: Totals = Totals { assets: 0, shares: 0, cap: 0, reward_per_share: 0 },
    fees: u64 = 0,
    positions: StorageMap<Identity, Position> = StorageMap {},
}

abi Vault {
    #[storage(read)]
    fn totals() -> Totals;
    #[storage(read)]
    fn position(account: Identity) -> Option<Position>;
    #[storage(read)]
    fn preview_deposit(assets: u64) -> u64;
    #[storage(read)]
    fn preview_mint(shares: u64) -> u64;
    #[storage(read, write)]
    fn configure(cap: u64) -> Identity;
    #[payable, storage(read, write)]
    fn deposit(receiver: Identity) -> u64;
    #[storage(read, write)]
    fn redeem(shares: u64, receiver: Identity) -> u64;
    #[storage(read, write)]
    fn transfer_shares(to: Identity, shares: u64);
    #[storage(read, write)]
    fn add_rewards(amount: u64) -> u256;
    #[storage(read, write)]
    fn claim() -> u64;
}

impl Vault for Contract {
    #[storage(read)]
    fn totals() -> Totals {
        storage.totals.read()
    }

    #[storage(read)]
    fn position(account: Identity) -> Option<Position> {
        match storage.positions.get(account).try_read() {
            Some(_) => Some(settled(account, storage.totals.read())),
            None => None,
        }
    }

    #[storage(read)]
    fn preview_deposit(assets: u64) -> u64 {
        storage.totals.read().to_shares(assets, Rounding::Down)
    }

    #[storage(read)]
    fn preview_mint(shares: u64) -> u64 {
        storage.totals.read().to_assets(shares, Rounding::Up)
    }

    #[storage(read, write)]
    fn configure(cap: u64) -> Identity {
        let sender = msg_sender().unwrap();
        if storage.manager.read().is_none() {
            storage.manager.write(Some(sender));
        }
        only_manager(sender);
        storage.totals.cap.write(cap);
        sender
    }

    #[payable, storage(read, write)]
    fn deposit(receiver: Identity) -> u64 {
        let assets = msg_amount();
        if msg_asset_id() != ASSET {
            panic VaultError::WrongAsset(msg_asset_id());
        }
        if assets == 0 {
            panic VaultError::ZeroAmount;
        }
        let mut totals = storage.totals.read();
        if totals.assets + assets > totals.cap {
            panic VaultError::CapExceeded(totals.cap);
        }
        let shares = totals.to_shares(assets, Rounding::Down);
        let mut position = settled(receiver, totals);
        position.shares += shares;
        position.unlocks_at = height() + LOCK_BLOCKS;
        totals.assets += assets;
        totals.shares += shares;
        storage.positions.insert(receiver, position);
        storage.totals.write(totals);
        log(Deposited { caller: msg_sender().unwrap(), receiver, assets, shares });
        shares
    }

    #[storage(read, write)]
    fn redeem(shares: u64, receiver: Identity) -> u64 {
        let owner = msg_sender().unwrap();
        let mut totals = storage.totals.read();
        take_shares(owner, shares, totals);
        let assets = totals.to_assets(shares, Rounding::Down);
        if assets == 0 {
            panic VaultError::ZeroAmount;
        }
        totals.assets -= assets;
        totals.shares -= shares;
        storage.totals.write(totals);
        log(Redeemed { owner, receiver, assets, shares });
        transfer(receiver, ASSET, assets);
        assets
    }

    #[storage(read, write)]
    fn transfer_shares(to: Identity, shares: u64) {
        let totals = storage.totals.read();
        take_shares(msg_sender().unwrap(), shares, totals);
        let mut position = settled(to, totals);
        position.shares += shares;
        storage.positions.insert(to, position);
    }

    #[storage(read, write)]
    fn add_rewards(amount: u64) -> u256 {
        only_manager(msg_sender().unwrap());
        let totals = storage.totals.read();
        let fee = mul_div(amount, PERFORMANCE_FEE_BASIS_POINTS.as_u64(), 10_000, Rounding::Up);
        let reward_per_share = totals.reward_per_share + (amount - fee).as_u256() * PRECISION / totals.shares.as_u256();
        storage.totals.reward_per_share.write(reward_per_share);
        storage.fees.write(storage.fees.read() + fee);
        log(RewardsAdded { amount, fee, reward_per_share });
        reward_per_share
    }

    #[storage(read, write)]
    fn claim() -> u64 {
        let account = msg_sender().unwrap();
        let mut position = settled(account, storage.totals.read());
        let amount = position.unclaimed;
        position.unclaimed = 0;
        storage.positions.insert(account, position);
        log(Claimed { account, amount });
        amount
    }
}

fn narrow(wide: u256) -> u64 {
    match <u64 as TryFrom<u256>>::try_from(wide) {
        Some(number) => number,
        None => panic VaultError::Overflow,
    }
}

fn mul_div(a: u64, b: u64, divisor: u64, rounding: Rounding) -> u64 {
    let product = a.as_u256() * b.as_u256();
    let quotient = product / divisor.as_u256();
    narrow(match rounding {
        Rounding::Up => if product % divisor.as_u256() > 0 { quotient + 1 } else { quotient },
        Rounding::Down => quotient,
    })
}

#[storage(read)]
fn only_manager(sender: Identity) {
    if storage.manager.read() != Some(sender) {
        panic VaultError::NotManager;
    }
}

/// The position of `account`, with the rewards that it has earned since it last changed.
#[storage(read)]
fn settled(account: Identity, totals: Totals) -> Position {
    let empty = Position { shares: 0, unlocks_at: 0, reward_index: totals.reward_per_share, unclaimed: 0 };
    let mut position = storage.positions.get(account).try_read().unwrap_or(empty);
    position.unclaimed += narrow(position.shares.as_u256() * (totals.reward_per_share - position.reward_index) / PRECISION);
    position.reward_index = totals.reward_per_share;
    position
}

#[storage(read, write)]
fn take_shares(owner: Identity, shares: u64, totals: Totals) {
    let mut position = settled(owner, totals);
    if position.shares < shares {
        panic VaultError::InsufficientShares(position.shares);
    }
    if height() < position.unlocks_at {
        panic VaultError::Locked(position.unlocks_at);
    }
    position.shares -= shares;
    storage.positions.insert(owner, position);
}

// The last call of each test is the one that is measured. A test has one coin to spend, and no
// output to receive any, so the vault itself is paid.

const ALICE: Identity = Identity::Address(Address::from(0xa11ce00000000000000000000000000000000000000000000000000000000001));

/// Makes the caller the manager and the only shareholder, and returns it.
fn invested(contract_id: b256) -> Identity {
    let vault = abi(Vault, contract_id);
    let me = vault.configure(1_000);
    let _ = vault.deposit { coins: 1, asset_id: b256::zero() }(me);
    me
}

fn rewarded(contract_id: b256) -> Identity {
    let me = invested(contract_id);
    let _ = abi(Vault, contract_id).add_rewards(50_000);
    me
}

#[test]
fn totals() {
    let _ = invested(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).totals().shares, 1_000_000);
}

#[test]
fn position() {
    let me = rewarded(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).position(me).unwrap().unclaimed, 45_000);
}

#[test]
fn preview_deposit() {
    let _ = invested(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).preview_deposit(25), 25_000_000);
}

#[test]
fn preview_mint() {
    let _ = invested(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).preview_mint(2_500_001), 3);
}

#[test]
fn configure() {
    assert(abi(Vault, CONTRACT_ID).configure(5).is_address());
}

#[test]
fn deposit() {
    let vault = abi(Vault, CONTRACT_ID);
    let _ = vault.configure(1_000);
    assert_eq(vault.deposit { coins: 1, asset_id: b256::zero() }(ALICE), 1_000_000);
}

#[test(should_revert)]
fn deposit_over_the_cap() {
    let _ = abi(Vault, CONTRACT_ID).deposit { coins: 1, asset_id: b256::zero() }(ALICE);
}

#[test]
fn redeem() {
    let _ = rewarded(CONTRACT_ID);
    let vault = Identity::ContractId(ContractId::from(CONTRACT_ID));
    assert_eq(abi(Vault, CONTRACT_ID).redeem(1_000_000, vault), 1);
}

#[test]
fn transfer_shares() {
    let _ = rewarded(CONTRACT_ID);
    abi(Vault, CONTRACT_ID).transfer_shares(ALICE, 400_000);
}

#[test]
fn add_rewards() {
    let _ = invested(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).add_rewards(50_000), 45_000_000_000_000_000);
}

#[test]
fn claim() {
    let _ = rewarded(CONTRACT_ID);
    assert_eq(abi(Vault, CONTRACT_ID).claim(), 45_000);
}
