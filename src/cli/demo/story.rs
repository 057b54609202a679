//! What happens in the demo: business as usual, a four-day outage, and the recovery.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Partners, Screen};
use crate::simulator::{Interrupt, Org, Traffic};

const PACE: Duration = Duration::from_millis(500);
const OUTAGE: Duration = Duration::from_hours(4 * 24);
/// How long the outage takes to watch.
const OUTAGE_ON_SCREEN: Duration = Duration::from_secs(4);

pub struct Story<'a> {
    org: &'a Org,
    partners: &'a Partners,
    screen: &'a Screen,
    traffic: Traffic,
}

impl<'a> Story<'a> {
    pub fn new(org: &'a Org, partners: &'a Partners, screen: &'a Screen) -> Self {
        // The outage then ends at the real time.
        org.rewind(OUTAGE);
        org.configure(|settings| {
            settings.keepalive = Duration::from_secs(1);
            settings.delivery_allocation = 250_000;
        });
        Self { org, partners, screen, traffic: Traffic::new(org) }
    }

    /// Never returns.
    pub async fn play(mut self, outage_after: Duration) {
        self.until_billing_agrees().await;
        timeout(outage_after, self.traffic.flow(PACE)).await.ok();

        self.screen.announce(
            "Salesforce is out of reach. Four days pass, and its bus keeps only 72 hours of events.",
        );
        self.org.interrupt(None, Interrupt::Stall);
        (0..60).for_each(|_| self.traffic.step());
        sleep(OUTAGE_ON_SCREEN).await;
        self.org.advance(OUTAGE);

        self.screen.announce("Salesforce is back. The relay re-reads the accounts, and tells partners which events are gone for good.");
        self.org.break_streams("service.unavailable");
        let count = self.until_billing_agrees().await;
        self.screen
            .announce(&format!("Healed: billing's {count} accounts equal the org's, deletes included."));
        self.traffic.flow(PACE).await;
    }

    /// Returns the number of accounts.
    async fn until_billing_agrees(&self) -> usize {
        let accounts = self.org.records("Account");
        while self.partners.billing_accounts() != accounts {
            sleep(Duration::from_millis(250)).await;
        }
        accounts.len()
    }
}
