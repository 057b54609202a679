//! Everything that the org knows, behind one lock.

use super::{
    Settings,
    api::Traces,
    bus::Bus,
    clock::{Clock, DAY, HOUR, Meter, Millis},
    model::Catalogue,
    script::Script,
    sessions::Sessions,
};

pub struct State {
    pub settings: Settings,
    pub clock: Clock,
    pub catalogue: Catalogue,
    pub bus: Bus,
    pub sessions: Sessions,
    pub script: Script,
    pub rest: Traces,
    pub logins: Meter,
    pub deliveries: Meter,
    pub publishes: Meter,
    pub api_calls: Meter,
}

impl State {
    /// An org without objects or events.
    pub fn new() -> Self {
        let clock = Clock::default();
        Self {
            settings: Settings::default(),
            catalogue: Catalogue::default(),
            bus: Bus::new(clock.now()),
            sessions: Sessions::default(),
            script: Script::default(),
            rest: Traces::default(),
            logins: Meter::new(HOUR),
            deliveries: Meter::new(DAY),
            publishes: Meter::new(HOUR),
            api_calls: Meter::new(DAY),
            clock,
        }
    }

    pub fn jump(&mut self, by: Millis) {
        self.clock.jump(by);
        self.bus.wake_all();
    }

    pub fn accepts_token(&mut self, token: &str) -> bool {
        self.sessions.touch(token, &self.settings, self.clock.now())
    }
}
