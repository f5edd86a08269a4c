//! Whoever asked for the work: they hear what happens, and agree to changes.

use inspan_core::change::Harm;
use inspan_core::choice::Choice;
use inspan_core::event::Event;
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;

use crate::error::{Error, Result};

pub trait Operator: Sync {
    fn report(&self, event: Event);

    /// Called before anything changes.
    fn approve(&self, preview: &Preview) -> bool;
}

impl dyn Operator + '_ {
    pub(crate) fn stage(&self, text: impl Into<String>) {
        self.report(Event::Stage { text: text.into() });
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.report(Event::Warning { text: text.into() });
    }

    pub(crate) fn ask(&self, preview: &Preview) -> Result<()> {
        let declined = || Problem::new("nothing was changed", "run the command again and answer `y` to go on");
        if preview.changes.is_empty() || self.approve(preview) { Ok(()) } else { Err(declined().into()) }
    }
}

/// What the operator allows beyond ordinary changes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Consent {
    pub end_work: bool,
    pub delete_data: bool,
    /// Forget nodes that should be cleaned but cannot be reached.
    pub skip_unreachable: bool,
}

impl Consent {
    pub(crate) fn covers(self, preview: &Preview) -> Result<()> {
        for change in &preview.changes {
            let (harm, fix) = match &change.harm {
                Some(harm @ Harm::EndsWork(_)) if !self.end_work => (harm, "wait for that work to end, or add --force"),
                Some(harm @ Harm::MayEndWork(_)) if !self.end_work => {
                    (harm, "bring the scheduler back so that it can be asked, or add --force")
                }
                Some(harm @ Harm::DeletesData(_)) if !self.delete_data => (harm, "add --delete-data"),
                _ => continue,
            };
            let what = format!("{} {} on {}", change.action.word(), change.resource, change.target);
            return Err(Error::usage(format!("nothing was changed, because to {what} {}", harm.describe()), fix));
        }
        Ok(())
    }
}

/// An operator who has agreed to a plan of several parts, and is not asked or warned again as each is carried out.
pub(crate) struct Agreed<'a> {
    operator: &'a dyn Operator,
    warnings: &'a [String],
}

impl<'a> Agreed<'a> {
    pub(crate) fn ask(operator: &'a dyn Operator, preview: &'a Preview) -> Result<Self> {
        preview.warnings.iter().for_each(|warning| operator.warn(warning));
        operator.ask(preview).map(|()| Self { operator, warnings: &preview.warnings })
    }
}

impl Operator for Agreed<'_> {
    fn report(&self, event: Event) {
        if !matches!(&event, Event::Warning { text } if self.warnings.contains(text)) {
            self.operator.report(event);
        }
    }

    fn approve(&self, _: &Preview) -> bool {
        true
    }
}
