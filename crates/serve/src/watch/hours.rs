//! GPU-hours and their history, from the cluster's Prometheus.

use std::sync::Arc;
use std::time::Duration;

use inspan_core::monitoring::usage::Usage;

use super::feed::Source;
use crate::cluster::Cluster;
use crate::failure::Result;

/// Each question has Prometheus read its whole history of that length.
const PAUSE: Duration = Duration::from_secs(60);

pub struct Historian {
    pub cluster: Arc<Cluster>,
    pub length: Duration,
}

impl Source for Historian {
    type Value = Usage;

    async fn read(&mut self) -> Result<(Arc<Usage>, Duration)> {
        let live = self.cluster.require_live()?;
        Ok((Arc::new(live.definition.monitor().await?.usage(self.length).await?), PAUSE))
    }
}
