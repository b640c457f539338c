// A limit order book for one pair. Each side is a linked list in storage, best price first.
contract;

use std::{block::height, hash::Hash};

configurable {
    PRICE_SCALE: u64 = 1_000_000_000,
    TAKER_FEE_BASIS_POINTS: u64 = 10,
    MIN_SIZE: u64 = 100,
    MAX_FILLS: u64 = 8,
}

/// The id that ends a list.
const END: u64 = 0;

enum Side {
    Buy: (),
    Sell: (),
}

enum Asset {
    Base: (),
    Quote: (),
}

enum BookError {
    TooSmall: u64,
    ZeroPrice: (),
    InsufficientFunds: (u64, u64),
    NoSuchOrder: u64,
    NotOrderOwner: Identity,
    Overflow: (),
}

struct Order {
    owner: Identity,
    side: Side,
    price: u64,
    size: u64,
    placed_at: u32,
}

struct Account {
    base: u64,
    quote: u64,
}

struct Level {
    price: u64,
    size: u64,
}

struct Receipt {
    filled: u64,
    value: u64,
    resting: Option<u64>,
}

struct Funded {
    trader: Identity,
    asset: Asset,
    amount: u64,
}

struct Opened {
    id: u64,
    order: Order,
}

struct Traded {
    id: u64,
    maker: Identity,
    taker: Identity,
    price: u64,
    size: u64,
}

struct Cancelled {
    id: u64,
}

impl Side {
    fn opposite(self) -> Self {
        match self {
            Self::Buy => Self::Sell,
            Self::Sell => Self::Buy,
        }
    }

    /// Whether an order of this side at `price` is at least as keen as one at `other`.
    fn reaches(self, price: u64, other: u64) -> bool {
        match self {
            Self::Buy => price >= other,
            Self::Sell => price <= other,
        }
    }
}

impl Order {
    fn collateral(self) -> (Asset, u64) {
        match self.side {
            Side::Buy => (Asset::Quote, value_of(self.size, self.price)),
            Side::Sell => (Asset::Base, self.size),
        }
    }
}

storage {
    last_id: u64 = 0,
    best_bid: u64 = 0,
    best_ask: u64 = 0,
    fees: u64 = 0,
    orders: StorageMap<u64, Order> = StorageMap {},
    next: StorageMap<u64, u64> = StorageMap {},
    accounts: StorageMap<Identity, Account> = StorageMap {},
}

abi OrderBook {
    #[storage(read)]
    fn account(trader: Identity) -> Account;
    #[storage(read)]
    fn order(id: u64) -> Option<Order>;
    #[storage(read)]
    fn depth(side: Side, levels: u64) -> Vec<Level>;
    #[storage(read, write)]
    fn fund(asset: Asset, amount: u64) -> Identity;
    #[storage(read, write)]
    fn place(side: Side, price: u64, size: u64) -> Receipt;
    #[storage(read, write)]
    fn cancel(id: u64) -> u64;
}

impl OrderBook for Contract {
    #[storage(read)]
    fn account(trader: Identity) -> Account {
        account_of(trader)
    }

    #[storage(read)]
    fn order(id: u64) -> Option<Order> {
        storage.orders.get(id).try_read()
    }

    #[storage(read)]
    fn depth(side: Side, levels: u64) -> Vec<Level> {
        let mut result: Vec<Level> = Vec::new();
        let mut id = head(side).read();
        while id != END {
            let order = storage.orders.get(id).read();
            let joins_last = match result.last() {
                Some(level) => level.price == order.price,
                None => false,
            };
            if joins_last {
                let level = result.pop().unwrap();
                result.push(Level { price: level.price, size: level.size + order.size });
            } else if result.len() == levels {
                break;
            } else {
                result.push(Level { price: order.price, size: order.size });
            }
            id = storage.next.get(id).read();
        }
        result
    }

    /// Stands in for a deposit, since a test has only one coin.
    #[storage(read, write)]
    fn fund(asset: Asset, amount: u64) -> Identity {
        let trader = msg_sender().unwrap();
        credit(trader, asset, amount);
        log(Funded { trader, asset, amount });
        trader
    }

    #[storage(read, write)]
    fn place(side: Side, price: u64, size: u64) -> Receipt {
        require(size >= MIN_SIZE, BookError::TooSmall(size));
        require(price > 0, BookError::ZeroPrice);
        let trader = msg_sender().unwrap();
        let mut receipt = take(trader, side, price, size);
        if receipt.filled < size {
            let order = Order { owner: trader, side, price, size: size - receipt.filled, placed_at: height() };
            let (asset, amount) = order.collateral();
            debit(trader, asset, amount);
            receipt.resting = Some(rest(order));
        }
        receipt
    }

    #[storage(read, write)]
    fn cancel(id: u64) -> u64 {
        let found = storage.orders.get(id).try_read();
        require(found.is_some(), BookError::NoSuchOrder(id));
        let order = found.unwrap();
        let trader = msg_sender().unwrap();
        require(order.owner == trader, BookError::NotOrderOwner(trader));
        let mut link = head(order.side);
        while link.read() != id {
            link = storage.next.get(link.read());
        }
        link.write(storage.next.get(id).read());
        let _ = storage.orders.remove(id);
        let (asset, amount) = order.collateral();
        credit(trader, asset, amount);
        log(Cancelled { id });
        amount
    }
}

fn value_of(size: u64, price: u64) -> u64 {
    let value = <u64 as TryFrom<u256>>::try_from(size.as_u256() * price.as_u256() / PRICE_SCALE.as_u256());
    require(value.is_some(), BookError::Overflow);
    value.unwrap()
}

#[storage(read)]
fn head(side: Side) -> StorageKey<u64> {
    match side {
        Side::Buy => storage.best_bid,
        Side::Sell => storage.best_ask,
    }
}

#[storage(read)]
fn account_of(trader: Identity) -> Account {
    storage.accounts.get(trader).try_read().unwrap_or(Account { base: 0, quote: 0 })
}

#[storage(read, write)]
fn credit(trader: Identity, asset: Asset, amount: u64) {
    let mut account = account_of(trader);
    match asset {
        Asset::Base => account.base += amount,
        Asset::Quote => account.quote += amount,
    }
    storage.accounts.insert(trader, account);
}

#[storage(read, write)]
fn debit(trader: Identity, asset: Asset, amount: u64) {
    let mut account = account_of(trader);
    match asset {
        Asset::Base => {
            require(account.base >= amount, BookError::InsufficientFunds((account.base, amount)));
            account.base -= amount;
        },
        Asset::Quote => {
            require(account.quote >= amount, BookError::InsufficientFunds((account.quote, amount)));
            account.quote -= amount;
        },
    }
    storage.accounts.insert(trader, account);
}

/// Trades with the best orders of the other side, at their prices.
#[storage(read, write)]
fn take(taker: Identity, side: Side, price: u64, size: u64) -> Receipt {
    let best = head(side.opposite());
    let mut receipt = Receipt { filled: 0, value: 0, resting: None };
    let mut fills = 0;
    while receipt.filled < size && fills < MAX_FILLS && best.read() != END {
        let id = best.read();
        let mut order = storage.orders.get(id).read();
        if !side.reaches(price, order.price) {
            break;
        }
        let wanted = size - receipt.filled;
        let traded = if wanted < order.size { wanted } else { order.size };
        let value = value_of(traded, order.price);
        match side {
            Side::Buy => credit(order.owner, Asset::Quote, value),
            Side::Sell => credit(order.owner, Asset::Base, traded),
        }
        order.size -= traded;
        if order.size == 0 {
            best.write(storage.next.get(id).read());
            let _ = storage.orders.remove(id);
        } else {
            storage.orders.insert(id, order);
        }
        log(Traded { id, maker: order.owner, taker, price: order.price, size: traded });
        receipt.filled += traded;
        receipt.value += value;
        fills += 1;
    }
    if receipt.filled > 0 {
        let fee = receipt.value * TAKER_FEE_BASIS_POINTS / 10_000;
        storage.fees.write(storage.fees.read() + fee);
        match side {
            Side::Buy => {
                debit(taker, Asset::Quote, receipt.value + fee);
                credit(taker, Asset::Base, receipt.filled);
            },
            Side::Sell => {
                debit(taker, Asset::Base, receipt.filled);
                credit(taker, Asset::Quote, receipt.value - fee);
            },
        }
    }
    receipt
}

/// Links `order` in behind all that are at least as keen, and returns its id.
#[storage(read, write)]
fn rest(order: Order) -> u64 {
    let id = storage.last_id.read() + 1;
    storage.last_id.write(id);
    let mut link = head(order.side);
    let mut next = link.read();
    while next != END && order.side.reaches(storage.orders.get(next).read().price, order.price) {
        link = storage.next.get(next);
        next = link.read();
    }
    storage.next.insert(id, next);
    link.write(id);
    storage.orders.insert(id, order);
    log(Opened { id, order });
    id
}

// The last call of each test is the one that is measured.

const UNIT: u64 = 1_000_000_000;

/// Funds the caller, rests a bid and four asks at three prices, and returns the caller.
fn stocked(contract_id: b256) -> Identity {
    let book = abi(OrderBook, contract_id);
    let _ = book.fund(Asset::Base, 100_000);
    let me = book.fund(Asset::Quote, 1_000_000);
    let _ = book.place(Side::Buy, 9 * UNIT, 1_000);
    let _ = book.place(Side::Sell, 12 * UNIT, 3_000);
    let _ = book.place(Side::Sell, 10 * UNIT, 1_000);
    let _ = book.place(Side::Sell, 11 * UNIT, 2_000);
    let _ = book.place(Side::Sell, 10 * UNIT, 500);
    me
}

#[test]
fn account() {
    let me = stocked(CONTRACT_ID);
    assert_eq(abi(OrderBook, CONTRACT_ID).account(me).quote, 991_000);
}

#[test]
fn order() {
    let _ = stocked(CONTRACT_ID);
    assert_eq(abi(OrderBook, CONTRACT_ID).order(4).unwrap().size, 2_000);
}

#[test]
fn depth() {
    let _ = stocked(CONTRACT_ID);
    let levels = abi(OrderBook, CONTRACT_ID).depth(Side::Sell, 5);
    assert(levels.len() == 3 && levels.get(0).unwrap().size == 1_500);
}

#[test]
fn fund() {
    assert(abi(OrderBook, CONTRACT_ID).fund(Asset::Quote, 5).is_address());
}

#[test]
fn place_and_rest() {
    let _ = stocked(CONTRACT_ID);
    assert(abi(OrderBook, CONTRACT_ID).place(Side::Sell, 11 * UNIT, 700).resting == Some(6));
}

#[test]
fn place_and_fill_one() {
    let _ = stocked(CONTRACT_ID);
    assert_eq(abi(OrderBook, CONTRACT_ID).place(Side::Sell, 8 * UNIT, 400).value, 3_600);
}

#[test]
fn place_and_sweep() {
    let _ = stocked(CONTRACT_ID);
    let receipt = abi(OrderBook, CONTRACT_ID).place(Side::Buy, 11 * UNIT, 4_000);
    assert(receipt.filled == 3_500 && receipt.value == 37_000 && receipt.resting == Some(6));
}

#[test(should_revert = "18446744073709486080")]
fn place_without_funds() {
    let _ = abi(OrderBook, CONTRACT_ID).place(Side::Buy, UNIT, 400);
}

#[test]
fn cancel() {
    let _ = stocked(CONTRACT_ID);
    assert_eq(abi(OrderBook, CONTRACT_ID).cancel(4), 2_000);
}
