//! The transaction that carries a script. Tests can read its fields, so they are `forc test`'s.

use anyhow::{Result, anyhow};
use forc_test::{GasCostsSource, TestGasLimit};
use fuel_tx::{
    AssetId, Chargeable, ConsensusParameters, ContractId, Finalizable, Input, Output, Script, TransactionBuilder,
};
use fuel_vm::checked_transaction::{IntoChecked, Ready};
use fuel_vm::prelude::SecretKey;
use rand::{Rng, SeedableRng, rngs::StdRng};

/// The seed from which `forc test` draws the key and the coin of its transaction.
const FORC_TEST_SEED: u64 = 0x7E57;

/// `forc test`'s gas prices, and no limit on sizes.
pub fn consensus_parameters(gas_limit: TestGasLimit) -> Result<ConsensusParameters> {
    let mut consensus = ConsensusParameters::V1(Default::default());
    let gas = match gas_limit {
        TestGasLimit::Default => consensus.tx_params().max_gas_per_tx(),
        TestGasLimit::Limited(gas) => gas,
        TestGasLimit::Unlimited => u64::MAX,
    };
    let transactions = consensus.tx_params().with_max_size(u64::MAX);
    let scripts = consensus.script_params().with_max_script_length(u64::MAX);
    let contracts = consensus.contract_params().with_contract_max_size(u64::MAX);
    consensus.set_tx_params(transactions.with_max_gas_per_tx(gas));
    consensus.set_script_params(scripts.with_max_script_data_length(u64::MAX));
    consensus.set_contract_params(contracts.with_max_storage_slots(u64::MAX));
    consensus.set_gas_costs(GasCostsSource::BuiltIn.provide_gas_costs()?.into());
    consensus.set_block_gas_limit(u64::MAX);
    Ok(consensus)
}

pub fn script(
    consensus: &ConsensusParameters,
    code: &[u8],
    data: &[u8],
    contracts: impl Iterator<Item = ContractId>,
) -> Result<Ready<Script>> {
    let mut rng = StdRng::seed_from_u64(FORC_TEST_SEED);
    let (key, utxo, pointer) = (SecretKey::random(&mut rng), rng.r#gen(), rng.r#gen());
    let mut builder = TransactionBuilder::script(code.to_vec(), data.to_vec());
    builder.with_params(consensus.clone()).maturity(1.into());
    builder.add_unsigned_coin_input(key, utxo, 1, AssetId::BASE, pointer);
    for id in contracts {
        let (index, root) = (builder.inputs().len() as u16, Default::default());
        builder.add_input(Input::contract(Default::default(), root, root, Default::default(), id));
        builder.add_output(Output::contract(index, root, root));
    }

    // The script gets all the gas that the transaction's own size and signature leave over.
    let (costs, fees) = (consensus.gas_costs(), consensus.fee_params());
    let overhead = builder.finalize().max_gas(costs, fees) + 1;
    builder.script_gas_limit(consensus.tx_params().max_gas_per_tx().saturating_sub(overhead));
    (builder.finalize().into_checked_basic((u32::MAX / 2).into(), consensus))
        .and_then(|checked| checked.into_ready(0, costs, fees, None))
        .map_err(|error| anyhow!("the VM refused the transaction: {error:?}"))
}
