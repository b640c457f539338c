// A wallet whose weighted owners act together: by approving a proposal one by one, or by signing off chain.
contract;

use std::{
    asset::transfer,
    b512::B512,
    block::height,
    context::{msg_amount, this_balance},
    crypto::{message::Message, secp256k1::Secp256k1},
    hash::{Hash, Hasher, sha256},
    storage::storage_vec::*,
};

configurable {
    /// Keeps a signature for one wallet from counting in another.
    DOMAIN: b256 = 0x0000000000000000000000000000000000000000000000000000000000005a17,
    MAX_OWNERS: u64 = 16,
    PROPOSAL_BLOCKS: u32 = 10_000,
}

enum WalletError {
    AlreadyInitialised: (),
    TooManyOwners: u64,
    BadThreshold: u64,
    NotOwner: Identity,
    NoSuchProposal: u64,
    AlreadyApproved: (),
    Expired: u32,
    TooFewApprovals: u64,
    UnsortedSigners: (),
    InsufficientBalance: u64,
}

struct Owner {
    who: Identity,
    weight: u64,
}

struct Payout {
    to: Identity,
    asset: AssetId,
    amount: u64,
}

enum Action {
    Pay: Payout,
    SetThreshold: u64,
    SetWeight: Owner,
}

impl Hash for Action {
    fn is_hash_trivial() -> bool {
        false
    }

    fn hash(self, ref mut state: Hasher) {
        match self {
            Self::Pay(payout) => (0u8, payout.to, payout.asset, payout.amount).hash(state),
            Self::SetThreshold(threshold) => (1u8, threshold).hash(state),
            Self::SetWeight(owner) => (2u8, owner.who, owner.weight).hash(state),
        }
    }
}

struct Proposal {
    action: Action,
    proposer: Identity,
    approvals: u64,
    expires_at: u32,
}

struct Proposed {
    id: u64,
    proposal: Proposal,
}

struct Approved {
    id: u64,
    by: Identity,
    approvals: u64,
}

struct Executed {
    nonce: u64,
    action: Action,
}

storage {
    threshold: u64 = 0,
    total_weight: u64 = 0,
    nonce: u64 = 0,
    proposal_count: u64 = 0,
    paid_out: u256 = 0,
    members: StorageVec<Identity> = StorageVec {},
    weights: StorageMap<Identity, u64> = StorageMap {},
    proposals: StorageMap<u64, Proposal> = StorageMap {},
    approved: StorageMap<(u64, Identity), bool> = StorageMap {},
}

abi Wallet {
    fn sender() -> Identity;
    #[payable]
    fn receive() -> u64;
    #[storage(read)]
    fn owners() -> Vec<Owner>;
    #[storage(read)]
    fn proposal(id: u64) -> Option<Proposal>;
    #[storage(read)]
    fn digest(action: Action) -> b256;
    #[storage(read, write)]
    fn initialise(owners: Vec<Owner>, threshold: u64);
    #[storage(read, write)]
    fn propose(action: Action) -> u64;
    #[storage(read, write)]
    fn approve(id: u64) -> u64;
    #[storage(read, write)]
    fn execute(id: u64) -> u64;
    #[storage(read, write)]
    fn execute_signed(action: Action, signatures: Vec<B512>) -> u64;
}

impl Wallet for Contract {
    fn sender() -> Identity {
        msg_sender().unwrap()
    }

    #[payable]
    fn receive() -> u64 {
        msg_amount()
    }

    #[storage(read)]
    fn owners() -> Vec<Owner> {
        let mut owners = Vec::new();
        for member in storage.members.iter() {
            let who = member.read();
            owners.push(Owner { who, weight: weight_of(who) });
        }
        owners
    }

    #[storage(read)]
    fn proposal(id: u64) -> Option<Proposal> {
        storage.proposals.get(id).try_read()
    }

    #[storage(read)]
    fn digest(action: Action) -> b256 {
        digest_of(action)
    }

    #[storage(read, write)]
    fn initialise(owners: Vec<Owner>, threshold: u64) {
        require(storage.threshold.read() == 0, WalletError::AlreadyInitialised);
        for owner in owners.iter() {
            set_weight(owner);
        }
        set_threshold(threshold);
    }

    #[storage(read, write)]
    fn propose(action: Action) -> u64 {
        let proposer = only_owner().who;
        let id = storage.proposal_count.read();
        storage.proposal_count.write(id + 1);
        let proposal = Proposal { action, proposer, approvals: 0, expires_at: height() + PROPOSAL_BLOCKS };
        storage.proposals.insert(id, proposal);
        log(Proposed { id, proposal });
        id
    }

    #[storage(read, write)]
    fn approve(id: u64) -> u64 {
        let owner = only_owner();
        let mut proposal = open_proposal(id);
        let approvals = proposal.approvals + owner.weight;
        require(storage.approved.try_insert((id, owner.who), true).is_ok(), WalletError::AlreadyApproved);
        proposal.approvals = approvals;
        storage.proposals.insert(id, proposal);
        log(Approved { id, by: owner.who, approvals });
        approvals
    }

    #[storage(read, write)]
    fn execute(id: u64) -> u64 {
        let proposal = open_proposal(id);
        let _ = storage.proposals.remove(id);
        perform(proposal.action, proposal.approvals)
    }

    #[storage(read, write)]
    fn execute_signed(action: Action, signatures: Vec<B512>) -> u64 {
        let message = Message::from(digest_of(action));
        let mut previous = b256::zero();
        let mut approvals = 0;
        for signature in signatures.iter() {
            let signer = Secp256k1::from(signature).address(message).unwrap();
            require(signer.bits() > previous, WalletError::UnsortedSigners);
            previous = signer.bits();
            approvals += weight_of(Identity::Address(signer));
        }
        perform(action, approvals)
    }
}

#[storage(read)]
fn weight_of(who: Identity) -> u64 {
    storage.weights.get(who).try_read().unwrap_or(0)
}

#[storage(read)]
fn only_owner() -> Owner {
    let who = msg_sender().unwrap();
    let weight = weight_of(who);
    require(weight > 0, WalletError::NotOwner(who));
    Owner { who, weight }
}

#[storage(read)]
fn digest_of(action: Action) -> b256 {
    sha256((DOMAIN, storage.nonce.read(), action))
}

#[storage(read)]
fn open_proposal(id: u64) -> Proposal {
    let found = storage.proposals.get(id).try_read();
    require(found.is_some(), WalletError::NoSuchProposal(id));
    let proposal = found.unwrap();
    require(height() <= proposal.expires_at, WalletError::Expired(proposal.expires_at));
    proposal
}

#[storage(read, write)]
fn set_weight(owner: Owner) {
    if storage.weights.get(owner.who).try_read().is_none() {
        require(storage.members.len() < MAX_OWNERS, WalletError::TooManyOwners(MAX_OWNERS));
        storage.members.push(owner.who);
    }
    storage.total_weight.write(storage.total_weight.read() - weight_of(owner.who) + owner.weight);
    storage.weights.insert(owner.who, owner.weight);
}

#[storage(read, write)]
fn set_threshold(threshold: u64) {
    require(threshold > 0 && threshold <= storage.total_weight.read(), WalletError::BadThreshold(threshold));
    storage.threshold.write(threshold);
}

/// Returns the next nonce.
#[storage(read, write)]
fn perform(action: Action, approvals: u64) -> u64 {
    require(approvals >= storage.threshold.read(), WalletError::TooFewApprovals(approvals));
    let nonce = storage.nonce.read();
    storage.nonce.write(nonce + 1);
    log(Executed { nonce, action });
    match action {
        Action::SetThreshold(threshold) => set_threshold(threshold),
        Action::SetWeight(owner) => {
            set_weight(owner);
            set_threshold(storage.threshold.read());
        },
        Action::Pay(payout) => {
            let balance = this_balance(payout.asset);
            require(payout.amount <= balance, WalletError::InsufficientBalance(balance));
            storage.paid_out.write(storage.paid_out.read() + payout.amount.as_u256());
            transfer(payout.to, payout.asset, payout.amount);
        },
    }
    nonce + 1
}

// The last call of each test is the one that is measured. A test has one coin to spend, and no
// output to receive any, so the wallet itself is paid.

/// The addresses of the secret keys 1 and 2, in ascending order.
const SIGNERS: [b256; 2] = [
    0x09c0b2d1a486c439a87bcba6b46a7a1a23f3897cc83a94521a96da5c23bc58db,
    0x5d99ee966b42cd8fc7bdd1364b389153a9e78b42b7d4a691470674e817888d4e,
];

/// Makes the caller an owner of weight 2 and the signers owners of weight 1, with a threshold of 2.
fn initialised(contract_id: b256) {
    let wallet = abi(Wallet, contract_id);
    let mut owners = Vec::new();
    owners.push(Owner { who: wallet.sender(), weight: 2 });
    owners.push(Owner { who: Identity::Address(Address::from(SIGNERS[0])), weight: 1 });
    owners.push(Owner { who: Identity::Address(Address::from(SIGNERS[1])), weight: 1 });
    wallet.initialise(owners, 2);
}

fn payout(contract_id: b256) -> Action {
    Action::Pay(Payout { to: Identity::ContractId(ContractId::from(contract_id)), asset: AssetId::zero(), amount: 1 })
}

fn proposed(contract_id: b256) -> u64 {
    initialised(contract_id);
    abi(Wallet, contract_id).propose(payout(contract_id))
}

#[test]
fn initialise() {
    initialised(CONTRACT_ID);
}

#[test]
fn owners() {
    initialised(CONTRACT_ID);
    assert_eq(abi(Wallet, CONTRACT_ID).owners().get(2).unwrap().weight, 1);
}

#[test]
fn digest() {
    let digest = abi(Wallet, CONTRACT_ID).digest(Action::SetThreshold(3));
    assert_eq(digest, 0xddba6a43c0c31689c55b91ee8344b41f083f1b5b917cbd1c1e3ccaf9da015f4b);
}

#[test]
fn propose() {
    assert_eq(proposed(CONTRACT_ID), 0);
}

#[test]
fn proposal() {
    let id = proposed(CONTRACT_ID);
    assert_eq(abi(Wallet, CONTRACT_ID).proposal(id).unwrap().approvals, 0);
}

#[test]
fn approve() {
    let id = proposed(CONTRACT_ID);
    assert_eq(abi(Wallet, CONTRACT_ID).approve(id), 2);
}

#[test]
fn execute() {
    let wallet = abi(Wallet, CONTRACT_ID);
    let id = proposed(CONTRACT_ID);
    let _ = wallet.receive { coins: 1, asset_id: b256::zero() }();
    let _ = wallet.approve(id);
    assert_eq(wallet.execute(id), 1);
}

#[test(should_revert = "18446744073709486080")]
fn execute_unapproved() {
    let id = proposed(CONTRACT_ID);
    let _ = abi(Wallet, CONTRACT_ID).execute(id);
}

#[test]
fn execute_signed() {
    initialised(CONTRACT_ID);
    let mut signatures = Vec::new();
    signatures.push(B512::from((
        0x2d6bf2127db2bed07bf76845ea6b3e8b7c8916159dce2b3b00cd87aa567b884d,
        0xa7cdfaa91057f95a73064c69fd87d9e35cad76f859d5726e200e3d0746439408,
    )));
    signatures.push(B512::from((
        0x213974ac66b60ff2fec97200936cee860b722aa3bf111c269f55154e13d0c152,
        0xc2cae08cbffd1f8553c7d3ab62632c39a32aad10265a62d604a54d1b39c59313,
    )));
    assert_eq(abi(Wallet, CONTRACT_ID).execute_signed(Action::SetThreshold(3), signatures), 1);
}
