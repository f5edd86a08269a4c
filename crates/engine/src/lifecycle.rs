//! `plan`, `up`, `status` and `down`, the same on every target: lock, identity, plan, consent, apply, save.
//!
//! Invariant: only this module makes an [`Approved`] plan, and a target changes a cluster only with one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;

use async_trait::async_trait;
use inspan_core::machines::Member;
use inspan_core::{Choice, Code, Harm, Preview, State, Status, Subject};

use crate::check::kept;
use crate::{Approver, Definition, Error, Reporter, Result, Saved, Store};

pub(crate) const NOTHING_CHANGED: &str = "nothing was changed";

/// What a target brings to the lifecycle.
#[async_trait(?Send)]
pub(crate) trait Target {
    type Up;
    type Down;

    fn definition(&self) -> &Definition;

    /// Where a cluster of the same name and kind of target is, as in "in us-east1", unless it is this one.
    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>>;

    /// Whether that cluster shows that it is at this address now, so that `up` may follow it.
    async fn has_moved(&self, _earlier: &Definition) -> Result<bool> {
        Ok(false)
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Proposal<Self::Up>>;

    async fn apply_up(&self, plan: Approved<Self::Up>, run: &Run<'_>) -> Result<Status>;

    async fn plan_down(&self, context: &Context<'_>) -> Result<Proposal<Self::Down>>;

    /// Returns what there is to say of the cluster afterwards.
    async fn apply_down(&self, plan: Approved<Self::Down>, run: &Run<'_>) -> Result<String>;

    /// `saved` is as in [`Context`].
    async fn observe(&self, saved: Option<Saved>) -> Result<Status>;
}

/// A target's plan, with what the lifecycle must know of it.
pub(crate) struct Proposal<P> {
    pub plan: P,
    pub preview: Preview,
    /// The state and the members to save before it is applied, so that `down` finds whatever a failure leaves.
    pub begins: Option<(State, Vec<Member>)>,
    /// Changes to these are only forecast: they will be planned again, and their harm judged then.
    pub deferred: Vec<Subject>,
}

pub(crate) struct Approved<P>(Proposal<P>);

/// What the user allows beyond ordinary changes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Consent {
    pub end_work: bool,
    pub delete_data: bool,
    /// Forget nodes that should be cleaned but cannot be reached.
    pub skip_unreachable: bool,
}

/// What planning may use.
pub(crate) struct Context<'a> {
    pub consent: Consent,
    pub reporter: &'a dyn Reporter,
    /// What this machine remembers of this very cluster, unless it was taken down.
    pub saved: Option<Saved>,
    /// False for `plan`, which takes no lock and needs no secret.
    pub will_apply: bool,
}

/// An `up` or `down` that the user has agreed to.
pub(crate) struct Run<'a> {
    pub context: Context<'a>,
    definition: &'a Definition,
    store: &'a Store,
    lock: Cell<Option<File>>,
    warned: RefCell<BTreeSet<String>>,
    /// What this run last saved.
    state: Cell<Option<State>>,
}

/// Every [`Target`] has this, and none can have another.
#[async_trait(?Send)]
pub trait Lifecycle {
    /// What `up` would change.
    async fn plan(&self, consent: Consent, reporter: &dyn Reporter) -> Result<Preview>;

    /// Converges the cluster and has it prove itself. A failure on a node is a `degraded` status, not an error.
    async fn up(&self, consent: Consent, approver: &dyn Approver) -> Result<Status>;

    /// Asks the cluster, and changes nothing on it.
    async fn status(&self) -> Result<Status>;

    async fn down(&self, consent: Consent, approver: &dyn Approver) -> Result<Status>;
}

#[async_trait(?Send)]
impl<T: Target> Lifecycle for T {
    async fn plan(&self, consent: Consent, reporter: &dyn Reporter) -> Result<Preview> {
        let saved = recall(self, &self.definition().store()?, true).await?;
        Ok(self.plan_up(&Context { consent, reporter, saved, will_apply: false }).await?.preview)
    }

    async fn up(&self, consent: Consent, approver: &dyn Approver) -> Result<Status> {
        refuse_guest(self.definition())?;
        let store = self.definition().store()?;
        let (lock, reporter) = (store.lock().await?, &store.recording(approver)?);
        let context = Context { consent, reporter, saved: recall(self, &store, true).await?, will_apply: true };
        let plan = self.plan_up(&context).await?;
        let run = Run::new(context, self.definition(), &store, lock);
        let status = self.apply_up(run.consent_to(plan, NOTHING_CHANGED, Some(approver))?, &run).await;
        match (&status, run.state.get()) {
            (Ok(status), _) => store.set_state(status.state)?,
            (Err(_), Some(State::Provisioning)) => store.set_state(State::Failed)?,
            (Err(_), Some(_)) => store.set_state(State::Degraded)?,
            (Err(_), None) => {}
        }
        let mut status = status?;
        kept::mark(&store, &mut status.nodes);
        Ok(status)
    }

    async fn status(&self) -> Result<Status> {
        let store = self.definition().store()?;
        let saved = recall(self, &store, false).await?;
        let is_known = saved.is_some();
        let mut status = self.observe(saved).await?;
        if is_known {
            kept::mark(&store, &mut status.nodes);
        }
        if self.definition().remembered
            && let Some(_lock) = store.try_lock()?
        {
            store.set_state(status.state)?;
        }
        Ok(status)
    }

    async fn down(&self, consent: Consent, approver: &dyn Approver) -> Result<Status> {
        refuse_guest(self.definition())?;
        let store = self.definition().store()?;
        let (lock, reporter) = (store.lock().await?, &store.recording(approver)?);
        let context = Context { consent, reporter, saved: recall(self, &store, false).await?, will_apply: true };
        let plan = self.plan_down(&context).await?;
        let run = Run::new(context, self.definition(), &store, lock);
        let detail = self.apply_down(run.consent_to(plan, NOTHING_CHANGED, Some(approver))?, &run).await?;
        if run.context.saved.is_some() {
            store.set_state(State::Terminated)?;
        }
        Ok(Status::bare(&self.definition().cluster, State::Terminated, &detail))
    }
}

/// The live cluster of this name, if it is this one. Saving over another would leave that one with no way to be taken
/// down, so with `will_save` another is refused.
async fn recall(target: &impl Target, store: &Store, will_save: bool) -> Result<Option<Saved>> {
    let (definition, saved) = (target.definition(), store.load_live()?.filter(|saved| !(saved.guest && will_save)));
    let Some(earlier) = saved.as_ref().filter(|_| !definition.remembered) else { return Ok(saved) };
    let (name, earlier) = (&definition.cluster.name, earlier.definition()?);
    let kind = earlier.cluster.target.kind();
    let place = match kind == definition.cluster.target.kind() {
        false => format!("with the target `{kind}`"),
        true => match target.elsewhere(&earlier).await? {
            Some(place) if !(will_save && target.has_moved(&earlier).await?) => place,
            _ => return Ok(saved),
        },
    };
    if will_save { Err(name_taken(name, &place)) } else { Ok(None) }
}

fn refuse_guest(definition: &Definition) -> Result<()> {
    let cause =
        format!("`{}` was set up from elsewhere, and here its name only serves to use it", definition.cluster.name);
    let fix = "leave this to its administrator; if that is you, give the path of its file in place of the name";
    if definition.guest { Err(Error::new(Code::Denied, cause, fix)) } else { Ok(()) }
}

pub(crate) fn name_taken(name: &str, place: &str) -> Error {
    let fix = format!("undo that change, choose another name, or run `inspan down {name}` first");
    Error::new(Code::NameTaken, format!("a cluster called `{name}` is up, {place}"), fix)
}

impl<'a> Run<'a> {
    fn new(context: Context<'a>, definition: &'a Definition, store: &'a Store, lock: File) -> Self {
        Self { context, definition, store, lock: Some(lock).into(), warned: RefCell::default(), state: None.into() }
    }

    /// For a target that has had to plan again. The user is not asked twice, but new harm needs its flag.
    /// `so_far` begins the refusal.
    pub fn approve<P>(&self, plan: Proposal<P>, so_far: &str) -> Result<Approved<P>> {
        self.consent_to(plan, so_far, None)
    }

    /// Lets a `down` begin while this run only waits.
    pub fn unlock(&self) {
        self.lock.take();
    }

    fn consent_to<P>(&self, plan: Proposal<P>, so_far: &str, approver: Option<&dyn Approver>) -> Result<Approved<P>> {
        let preview = &plan.preview;
        let warnings = preview.warnings.iter().filter(|warning| self.warned.borrow_mut().insert((*warning).clone()));
        warnings.for_each(|warning| self.context.reporter.warn(warning));
        self.context.consent.covers(&plan, so_far)?;
        if approver.is_some_and(|approver| !preview.changes.is_empty() && !approver.approve(preview)) {
            return Err(Error::new(Code::Cancelled, so_far, "run the command again and answer `y` to go on"));
        }
        if let Some((state, members)) = plan.begins.clone() {
            self.store.save(&Saved::new(self.definition, state, members))?;
            self.state.set(Some(state));
        }
        Ok(Approved(plan))
    }
}

impl Consent {
    fn covers<P>(self, plan: &Proposal<P>, so_far: &str) -> Result<()> {
        for change in plan.preview.changes.iter().filter(|change| !plan.deferred.contains(&change.target)) {
            let Some(harm) = &change.harm else { continue };
            let (code, fix) = match harm {
                Harm::EndsWork(_) if !self.end_work => (Code::NeedsForce, "wait for that work to end, or add --force"),
                Harm::MayEndWork(_) if !self.end_work => (Code::NeedsForce, "bring the scheduler back, or add --force"),
                Harm::DeletesData(_) if !self.delete_data => (Code::NeedsDeleteData, "add --delete-data"),
                _ => continue,
            };
            let what = format!("{} {} on {}", change.action.word(), change.resource, change.target);
            return Err(Error::new(code, format!("{so_far}, because to {what} {}", harm.describe()), fix));
        }
        Ok(())
    }
}

impl<P> Proposal<P> {
    pub fn new(preview: Preview, plan: P) -> Self {
        Self { plan, preview, begins: None, deferred: Vec::new() }
    }
}

impl<P> Approved<P> {
    /// For a command whose own flag is the consent, and which may harm nothing.
    pub fn if_harmless(plan: Proposal<P>) -> Result<Self> {
        Consent::default().covers(&plan, NOTHING_CHANGED).map(|()| Self(plan))
    }

    pub fn into_plan(self) -> P {
        self.0.plan
    }
}

impl<P> std::ops::Deref for Approved<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.0.plan
    }
}
