//! A guess at how often each block runs.

use swayopt_plugin::*;

/// How often a block runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Heat {
    /// It can only lead to a revert.
    Cold,
    #[default]
    Plain,
    InLoop,
}

impl Heat {
    /// The runs of a block for each run of its function.
    pub fn weight(self) -> i32 {
        match self {
            Self::Cold => 0,
            Self::Plain => 1,
            Self::InLoop => 6,
        }
    }
}

/// The heat of each block, given the reachable `blocks` in reverse postorder.
pub fn heat(body: &Body, blocks: &[Block]) -> SideTable<Block, Heat> {
    let mut rank = SideTable::filled(body.block_bound(), u32::MAX);
    blocks.iter().zip(0..).for_each(|(&block, place)| rank[block] = place);
    let mut heat = SideTable::new(body.block_bound());
    for &header in blocks {
        let is_inside = |block: &Block| (rank[header]..u32::MAX).contains(&rank[*block]);
        let mut waiting: Vec<Block> = body.predecessors(header).filter(is_inside).collect();
        while let Some(block) = waiting.pop() {
            if std::mem::replace(&mut heat[block], Heat::InLoop) != Heat::InLoop {
                waiting.extend(body.predecessors(block).filter(is_inside));
            }
        }
    }
    for &block in blocks.iter().rev() {
        let opcode = body.opcode(body.terminator(block));
        let leads_to_cold = opcode.edge_count() > 0 && body.successors(block).all(|next| heat[next] == Heat::Cold);
        if opcode == Opcode::REVERT || leads_to_cold {
            heat[block] = Heat::Cold;
        }
    }
    heat
}
