//! What a new org has: the objects and events of a trucking company.

use anyhow::Result;
use serde_json::Value;

use super::Class;
use crate::simulator::{Member, bus::STANDARD_CHANNEL, state::State};

pub fn define(state: &mut State) -> Result<()> {
    let catalogue: Value = serde_json::from_str(include_str!("trucking.json"))?;
    for name in ["Account", "Contact", "Opportunity", "Truck__c"] {
        state.define(name, Class::Object, &catalogue[name])?;
    }
    for name in ["Delivery_Status__e", "Order__e"] {
        state.define(name, Class::Event, &catalogue[name])?;
    }
    state.define("LoginEventStream", Class::Monitoring, &catalogue["LoginEvent"])?;
    state.define("LoginEvent", Class::Storage, &catalogue["LoginEvent"])?;
    state.define_channel(STANDARD_CHANNEL, ["Account", "Contact", "Opportunity"].map(Member::new).into())
}
