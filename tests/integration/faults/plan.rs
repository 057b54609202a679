//! Which faults strike, and in what order.

use rand::{RngExt, rngs::StdRng, seq::SliceRandom};

use super::Setup;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Terminate,
    Freeze,
    Reload,
    BadReload,
    ClockAhead,
    ClockBehind,
    CutConnections,

    FullDisk,
    FailedSyncs,
    PowerCut,
    DatabaseRestart,
    /// A leader is frozen until a standby has taken over.
    Takeover,

    DroppedStreams,
    StalledStreams,
    OrgOutage,
    RevokedTokens,
    SpentAllocation,
    OrgClockJump,
    LostPosition,

    PartnerOutage,
    PartnerHang,
    BusOutage,
    /// The partners and the bus take events, and their answers never arrive.
    LostReplies,
    StalledOutput,
    BrokerRestart,
}

/// Faults that strike one after another, and are healed together.
#[derive(Debug)]
pub struct Round {
    pub faults: Vec<Fault>,
    /// Whether the first lasts until the relay has reported it, and has shown that it holds up nothing else.
    pub is_watched: bool,
    /// Whether the relay may catch up before the next round.
    pub settles: bool,
}

/// Every kind of fault strikes once, and kills more often if the journal trims, before the weights apply.
/// Without a count, that is the whole plan.
pub fn draw(setup: Setup, count: Option<usize>, dice: &mut StdRng) -> Vec<Round> {
    let weights = weights(setup);
    let mut faults: Vec<_> = weights.iter().map(|&(fault, _)| fault).collect();
    if setup.trims {
        faults.extend([Fault::Kill; 3]);
    }
    faults.shuffle(dice);
    let count = count.unwrap_or(faults.len());
    while faults.len() < count {
        let start = faults.len();
        faults.extend(weights.iter().flat_map(|&(fault, weight)| [fault].repeat(weight)));
        faults[start..].shuffle(dice);
    }
    let mut faults = faults.into_iter().take(count).peekable();

    let mut rounds: Vec<Round> = Vec::new();
    while let Some(first) = faults.next() {
        let mut round = vec![first];
        for _ in 0..dice.random_range(0..3) {
            round.extend(faults.next_if(|next| !round.contains(next)));
        }
        // A second loss before the relay has a position again is one that nobody could notice.
        let settles = dice.random_bool(0.6) || round.contains(&Fault::LostPosition);
        let is_watched = rounds.last().is_none_or(|last| last.settles) && dice.random_bool(0.7);
        rounds.push(Round { faults: round, is_watched, settles });
    }
    rounds
}

/// Those that take seconds to get over are rare.
fn weights(setup: Setup) -> Vec<(Fault, usize)> {
    use Fault::*;
    let mut weights = vec![(Terminate, 2), (Freeze, 3), (Reload, 5), (BadReload, 1), (CutConnections, 5)];
    // The journal's time never goes back, so what it takes after a clock was ahead would be too young to trim.
    weights.extend((!setup.trims).then_some((ClockAhead, 2)));
    weights.extend([(ClockBehind, 2), (OrgClockJump, 3), (LostPosition, 1)]);
    weights.extend([(DroppedStreams, 5), (StalledStreams, 2), (OrgOutage, 3), (RevokedTokens, 3)]);
    weights.extend([(SpentAllocation, 2), (PartnerOutage, 3), (PartnerHang, 2), (BusOutage, 2)]);
    weights.extend([(LostReplies, 3), (StalledOutput, 2)]);
    weights.extend(match setup.postgres {
        true => vec![(Kill, 3), (DatabaseRestart, 2), (Takeover, 1)],
        false => vec![(Kill, 8), (FullDisk, 4), (FailedSyncs, 4), (PowerCut, 6)],
    });
    weights.extend(setup.kafka.then_some((BrokerRestart, 1)));
    weights
}
