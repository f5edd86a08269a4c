//! Lets someone who only uses a cluster call it by its name, after a first command with its file.

use inspan_core::machines::fleet::membership::membership;
use inspan_core::{NodeName, State};

use super::{Machines, OwnMachines, Source};
use crate::{Connection, Definition, Result, Saved};

/// The command goes on without the name if that fails, and tells of any trouble itself.
pub async fn remember(backend: &OwnMachines<'_>, machines: &Machines) {
    if matches!(backend.source, Source::Listed(_)) && !backend.definition.remembered {
        let _only_a_convenience = save(backend.definition, machines).await;
    }
}

async fn save(definition: &Definition, machines: &Machines) -> Result<()> {
    let store = definition.store()?;
    let is_due = || Result::<_>::Ok(store.load_live()?.is_none_or(|saved| saved.guest && !saved.is_of(definition)));
    if !is_due()? {
        return Ok(());
    }
    let head = Connection::open(&machines.for_reading().ssh, machines.head()).await?.gather().await?;
    let is_it =
        membership(&head).is_some_and(|own| own.cluster == definition.cluster.name && own.node == NodeName::HEAD);
    let Some(roster) = head.facts.roster.filter(|_| is_it) else { return Ok(()) };
    // An `up` here may have begun meanwhile.
    if let Some(_lock) = store.try_lock()?
        && is_due()?
    {
        store.forget_checks();
        let guest = Definition { guest: true, ..definition.clone() };
        store.save(&Saved::new(&guest, State::Ready, machines.with_own_logins(roster.members)))?;
    }
    Ok(())
}
