//! Keeps what an org's login must remember in the journal.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    event::{Fault, Result},
    journal::{Commit, Document, Journal, RELAY},
    salesforce::{Custody, Policy, Refusal},
};

/// The org whose positions are stored under a name.
#[derive(Serialize, Deserialize)]
struct Identity {
    org_id: String,
}

impl Document for Identity {
    const KIND: &'static str = "identity";
}

/// Stored by lineage and not by org, so that renaming an org never brings a spent token back into use.
#[derive(Serialize, Deserialize)]
struct RefreshToken {
    token: String,
}

impl Document for RefreshToken {
    const KIND: &'static str = "refresh_token";
    const SECRET: bool = true;
}

pub struct JournalCustody {
    pub org: String,
    pub journal: Journal,
}

#[async_trait]
impl Custody for JournalCustody {
    fn check_lease(&self) -> Result<()> {
        self.journal.check_lease()
    }

    async fn refresh_token(&self, lineage: &str) -> Result<Option<String>> {
        Ok(self.journal.get::<RefreshToken>(RELAY, lineage).await?.map(|stored| stored.token))
    }

    async fn keep_refresh_token(&self, lineage: &str, token: &str) -> Result<()> {
        let mut commit = Commit::default();
        commit.put(RELAY, lineage, &RefreshToken { token: token.to_owned() });
        self.journal.commit(commit).await.map(drop)
    }

    async fn admit(&self, org_id: &str) -> Result<(), Refusal> {
        let org = &self.org;
        match self.journal.get::<Identity>(org, "").await? {
            Some(known) if known.org_id == org_id => Ok(()),
            Some(known) => Err(Policy::Blocked.because(Fault::new(
                "salesforce.org_changed",
                format!(
                    "`{org}` now logs in to org {org_id}, but the journal holds its positions in org {}",
                    known.org_id
                ),
                format!(
                    "If that is intended, as after a sandbox refresh, run `sfrelay forget --org {org}`. \
                     Otherwise correct the org's url and credentials."
                ),
            ))),
            None => {
                let mut commit = Commit::default();
                commit.put(org, "", &Identity { org_id: org_id.to_owned() });
                Ok(self.journal.commit(commit).await.map(drop)?)
            }
        }
    }
}

/// For a login without a refresh token that stores nothing, as in `sfrelay check`.
pub struct NoCustody;

#[async_trait]
impl Custody for NoCustody {
    fn check_lease(&self) -> Result<()> {
        Ok(())
    }

    async fn refresh_token(&self, _lineage: &str) -> Result<Option<String>> {
        unreachable!("a refresh token is used only with the journal open")
    }

    async fn keep_refresh_token(&self, _lineage: &str, _token: &str) -> Result<()> {
        unreachable!("a refresh token is used only with the journal open")
    }

    async fn admit(&self, _org_id: &str) -> Result<(), Refusal> {
        Ok(())
    }
}
