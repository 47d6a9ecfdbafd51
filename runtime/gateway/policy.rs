//! This process's copy of the keys and lists.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::{Gateway, Inner};
use crate::protocol::Policy;
use crate::store::{Store, StoreError};

/// A copy is trusted for this long. So once a change is this old, every process obeys it.
pub const POLICY_LEASE: Duration = Duration::from_millis(100);

pub struct CachedPolicy {
    /// With the moment before it was last compared with the store.
    copy: RwLock<(Arc<Policy>, Instant)>,
    reading: tokio::sync::Mutex<()>,
}

impl CachedPolicy {
    pub async fn read(store: &Store) -> Result<Self, StoreError> {
        let (now, policy) = (Instant::now(), store.policy(None).await?.unwrap_or_default());
        Ok(Self { copy: RwLock::new((policy.into(), now)), reading: Default::default() })
    }

    pub fn last(&self) -> Arc<Policy> {
        self.copy.read().0.clone()
    }

    fn checked_after(&self, moment: Instant) -> Option<Arc<Policy>> {
        let (policy, checked) = &*self.copy.read();
        (*checked > moment).then(|| policy.clone())
    }
}

impl Inner {
    pub(super) async fn policy(&self) -> Result<Arc<Policy>, StoreError> {
        self.policy_as_of(Instant::now() - POLICY_LEASE).await
    }

    async fn policy_as_of(&self, moment: Instant) -> Result<Arc<Policy>, StoreError> {
        if let Some(policy) = self.policy.checked_after(moment) {
            return Ok(policy);
        }
        let _alone = self.policy.reading.lock().await;
        if let Some(policy) = self.policy.checked_after(moment) {
            return Ok(policy);
        }
        let (now, mut policy) = (Instant::now(), self.policy.last());
        if let Some(newer) = self.store.policy(Some(policy.revision)).await? {
            // The change may have been a rollback, which this process's watcher has yet to notice.
            self.registry.refresh().await?;
            policy = newer.into();
        }
        *self.policy.copy.write() = (policy.clone(), now);
        Ok(policy)
    }
}

impl Gateway {
    pub async fn policy(&self) -> Result<Arc<Policy>, StoreError> {
        self.0.policy().await
    }

    /// After this process has changed it.
    pub async fn reload_policy(&self) -> Result<Arc<Policy>, StoreError> {
        self.0.policy_as_of(Instant::now()).await
    }
}
