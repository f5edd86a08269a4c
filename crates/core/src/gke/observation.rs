//! What exists in the project: the lists to ask for, and how to read them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::gke::{Command, Id, Kind};
use crate::objects::{leaf, list, number, text};
use crate::spec::gke::Settings;

/// The operations of GKE that inspan starts. Others, such as repairs, come and go on a cluster that is as planned.
const OWN_OPERATIONS: [&str; 5] =
    ["CREATE_CLUSTER", "DELETE_CLUSTER", "CREATE_NODE_POOL", "DELETE_NODE_POOL", "SET_NODE_POOL_SIZE"];

/// One call for each kind, however many resources there are. A list also shows what the file no longer asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Listing {
    Networks,
    Subnets,
    #[strum(to_string = "firewall rules")]
    Firewalls,
    #[strum(to_string = "workload policies")]
    Policies,
    #[strum(to_string = "Filestore instances")]
    Filestores,
    /// With their pools.
    Clusters,
    #[strum(to_string = "Compute Engine's operations")]
    ComputeOperations,
    #[strum(to_string = "GKE's operations")]
    ClusterOperations,
    /// Instance groups hold the pools' present sizes.
    #[strum(to_string = "instance groups")]
    InstanceGroups,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observation {
    pub lists: BTreeMap<Listing, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found<'a> {
    pub id: Id,
    pub body: &'a Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    Us,
    /// A cluster of inspan with the same name.
    Namesake {
        zone: String,
    },
    Stranger,
}

/// Something that an earlier run started and Google Cloud has not finished.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InFlight {
    pub id: Id,
    pub seen_in: Listing,
}

impl Listing {
    pub const ALWAYS: [Self; 7] = [
        Self::Networks,
        Self::Subnets,
        Self::Firewalls,
        Self::Policies,
        Self::Filestores,
        Self::Clusters,
        Self::ComputeOperations,
    ];
    pub const WITH_A_CLUSTER: [Self; 2] = [Self::ClusterOperations, Self::InstanceGroups];

    pub fn command(self, settings: &Settings) -> Command {
        let new = |group: &str| Command::new(&format!("{group} list"), &settings.project);
        let region = settings.region();
        match self {
            Self::Networks => new("compute networks"),
            Self::Subnets => new("compute networks subnets").flag("regions", region),
            Self::Firewalls => new("compute firewall-rules"),
            Self::Policies => new("compute resource-policies"),
            Self::Filestores => new("filestore instances").flag("location", &settings.zone),
            Self::Clusters => new("container clusters").flag("location", region),
            Self::ComputeOperations => new("compute operations").flag("filter", "status!=DONE"),
            Self::ClusterOperations => new("container operations").flag("location", region),
            Self::InstanceGroups => new("compute instance-groups managed").flag("zones", &settings.zone),
        }
    }
}

impl Observation {
    fn list(&self, listing: Listing) -> &[Value] {
        self.lists.get(&listing).map_or(&[], list)
    }

    /// False if a list could not be read, so that something may exist though it is not here.
    pub fn is_whole(&self) -> bool {
        Listing::ALWAYS.iter().all(|listing| self.lists.contains_key(listing))
    }

    /// Whoever made them, but pools only of the cluster with our name.
    pub fn all(&self, settings: &Settings) -> Vec<Found<'_>> {
        let cluster = self.list(Listing::Clusters).iter().find(|cluster| cluster["name"] == settings.name);
        let kinds = [
            (Kind::Network, self.list(Listing::Networks)),
            (Kind::Subnet, self.list(Listing::Subnets)),
            (Kind::Firewall, self.list(Listing::Firewalls)),
            (Kind::Policy, self.list(Listing::Policies)),
            (Kind::Filestore, self.list(Listing::Filestores)),
            (Kind::Cluster, self.list(Listing::Clusters)),
            (Kind::Pool, cluster.map_or(&[], |cluster| list(&cluster["nodePools"]))),
        ];
        let is_here = |body: &&Value| ["", settings.region()].contains(&leaf(&body["region"]));
        let mut all = Vec::new();
        for (kind, bodies) in kinds {
            all.extend(bodies.iter().filter(is_here).map(|body| Found { id: kind.named(leaf(&body["name"])), body }));
        }
        all
    }

    pub fn find(&self, settings: &Settings, id: &Id) -> Option<Found<'_>> {
        self.all(settings).into_iter().find(|found| found.id == *id)
    }

    pub fn ours(&self, settings: &Settings) -> Vec<Found<'_>> {
        let has_cluster = self.has_our_cluster(settings);
        // Someone may have copied a mark along with a resource, so the name must fit as well.
        let fits = |id: &Id| match id.kind {
            Kind::Pool => has_cluster,
            Kind::Cluster => *id == settings.cluster_id(),
            Kind::Filestore => *id == settings.filestore_id(),
            _ => id.name.starts_with(&format!("{}-", settings.name)),
        };
        self.all(settings).into_iter().filter(|found| fits(&found.id) && found.owner(settings) == Owner::Us).collect()
    }

    pub fn has_our_cluster(&self, settings: &Settings) -> bool {
        self.find(settings, &settings.cluster_id()).is_some_and(|cluster| cluster.owner(settings) == Owner::Us)
    }

    /// `initialNodeCount` need not follow a resize, so it counts only while the pool has no instance group.
    pub fn pool_size(&self, pool: &Found) -> u32 {
        let is_its_own =
            |group: &&Value| list(&pool.body["instanceGroupUrls"]).iter().any(|url| group["name"] == leaf(url));
        let sizes = self.list(Listing::InstanceGroups).iter().filter(is_its_own);
        let size = sizes.map(|group| number(&group["targetSize"]).unwrap_or(0)).reduce(u32::saturating_add);
        size.or(number(&pool.body["initialNodeCount"])).unwrap_or(0)
    }

    pub fn in_flight(&self, settings: &Settings) -> Vec<InFlight> {
        let ours = self.ours(settings);
        let mut all: Vec<InFlight> = Vec::new();
        for found in ours.iter().filter(|found| found.is_coming_or_going()) {
            let seen_in = if found.id.kind == Kind::Filestore { Listing::Filestores } else { Listing::Clusters };
            all.push(InFlight { id: found.id.clone(), seen_in });
        }
        let wanted = settings.resources().into_iter().map(|resource| resource.id);
        let known: Vec<Id> = wanted.chain(ours.into_iter().map(|found| found.id)).collect();
        for seen_in in [Listing::ComputeOperations, Listing::ClusterOperations] {
            let running = self.list(seen_in).iter().filter(|operation| operation["status"] != "DONE");
            for id in running.filter_map(|operation| target(settings, operation)) {
                if known.contains(&id) && all.iter().all(|pending| pending.id != id) {
                    all.push(InFlight { id, seen_in });
                }
            }
        }
        all
    }

    pub fn filestore_address(&self, settings: &Settings) -> Option<&str> {
        let found = self.ours(settings).into_iter().find(|found| found.id.kind == Kind::Filestore)?;
        found.body["networks"][0]["ipAddresses"][0].as_str()
    }
}

fn target(settings: &Settings, operation: &Value) -> Option<Id> {
    let is_own_kind = OWN_OPERATIONS.contains(&text(&operation["operationType"]));
    match text(&operation["targetLink"]).split('/').collect::<Vec<_>>()[..] {
        [.., "global", "networks", name] => Some(Kind::Network.named(name)),
        [.., "global", "firewalls", name] => Some(Kind::Firewall.named(name)),
        [.., region, "subnetworks", name] if region == settings.region() => Some(Kind::Subnet.named(name)),
        [.., region, "resourcePolicies", name] if region == settings.region() => Some(Kind::Policy.named(name)),
        [.., "clusters", cluster, "nodePools", name] if is_own_kind && cluster == settings.name => {
            Some(Kind::Pool.named(name))
        }
        [.., "clusters", name] if is_own_kind => Some(Kind::Cluster.named(name)),
        _ => None,
    }
}

impl Found<'_> {
    pub fn owner(&self, settings: &Settings) -> Owner {
        let mark = text(self.id.kind.mark_field().iter().fold(self.body, |value, key| &value[key]));
        if mark == settings.mark(self.id.kind) {
            return Owner::Us;
        }
        let zone = mark.strip_prefix(&settings.mark_before_zone());
        zone.map_or(Owner::Stranger, |zone| Owner::Namesake { zone: crate::printable(zone) })
    }

    pub fn state(&self) -> &str {
        self.body["status"].as_str().unwrap_or(text(&self.body["state"]))
    }

    pub fn is_coming_or_going(&self) -> bool {
        let has_states = matches!(self.id.kind, Kind::Cluster | Kind::Pool | Kind::Filestore);
        has_states && ["PROVISIONING", "STOPPING", "CREATING", "DELETING"].contains(&self.state())
    }

    /// Why it is in the state that it is in.
    pub fn complaint(&self) -> String {
        let said = self.body["statusMessage"].as_str().or(self.body["conditions"][0]["message"].as_str());
        crate::tail(said.unwrap_or("Google Cloud gives no reason"), 3)
    }

    pub fn is_usable(&self) -> bool {
        !self.is_coming_or_going() && self.state() != "ERROR"
    }
}
