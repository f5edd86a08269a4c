//! The four ways to name reserved machines: a reservation, a block, a sub-block, or another project's.

use std::fmt;

use crate::Problem;

use super::names;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reservation {
    /// The project that shares it.
    pub owner: Option<String>,
    pub name: String,
    pub block: Option<String>,
    pub sub_block: Option<String>,
}

impl Reservation {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let fix = "write NAME, NAME/reservationBlocks/BLOCK or \
                   NAME/reservationBlocks/BLOCK/reservationSubBlocks/SUB-BLOCK, \
                   after projects/OWNER/reservations/ if another project shares it";
        let malformed = || Problem::invalid(format!("`{text}` is not a reservation"), fix);
        let parts: Vec<&str> = text.split('/').collect();
        let (owner, rest) = match &parts[..] {
            ["projects", owner, "reservations", rest @ ..] => (Some(*owner), rest),
            rest => (None, rest),
        };
        let (name, block, sub_block) = match *rest {
            [name] => (name, None, None),
            [name, "reservationBlocks", block] => (name, Some(block), None),
            [name, "reservationBlocks", block, "reservationSubBlocks", sub] => (name, Some(block), Some(sub)),
            _ => return Err(malformed()),
        };
        let checked = |part| names::resource(part).map_err(|_| malformed());
        Ok(Self {
            owner: owner.map(names::project).transpose()?,
            name: checked(name)?,
            block: block.map(checked).transpose()?,
            sub_block: sub_block.map(checked).transpose()?,
        })
    }
}

/// As GKE takes it.
impl fmt::Display for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(owner) = &self.owner {
            write!(f, "projects/{owner}/reservations/")?;
        }
        f.write_str(&self.name)?;
        if let Some(block) = &self.block {
            write!(f, "/reservationBlocks/{block}")?;
        }
        self.sub_block.iter().try_for_each(|sub_block| write!(f, "/reservationSubBlocks/{sub_block}"))
    }
}
