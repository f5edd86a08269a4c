//! Google Cloud's rules for names. Each check returns the name that passed.

use crate::Problem;
use crate::spec::accept;

const AREAS: [&str; 8] = ["africa", "asia", "australia", "europe", "me", "northamerica", "southamerica", "us"];
const DIRECTIONS: [&str; 9] =
    ["central", "east", "north", "northeast", "northwest", "south", "southeast", "southwest", "west"];

pub fn is_label(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let starts_with_letter = name.starts_with(|c: char| c.is_ascii_lowercase());
    name.len() <= 63 && starts_with_letter && !name.ends_with('-') && name.chars().all(is_allowed)
}

pub fn is_host(name: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty() && !part.starts_with('-') && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_part)
}

pub fn resource(name: &str) -> Result<String, Problem> {
    let fix = "use at most 63 lower-case letters, digits and hyphens, with a letter first and no hyphen last";
    accept(name, is_label(name), "a name that Compute Engine allows", fix)
}

pub fn project(name: &str) -> Result<String, Problem> {
    // Old projects carry their organisation's domain.
    let id = name.split_once(':').filter(|(domain, _)| is_host(domain)).map_or(name, |(_, id)| id);
    let fix = "write the id that `gcloud projects list` shows: 6 to 30 lower-case letters, digits and hyphens";
    accept(name, is_label(id) && (6..=30).contains(&id.len()), "a project id", fix)
}

pub fn zone(name: &str) -> Result<String, Problem> {
    let is_region = |area: &str, place: &str| {
        let direction = place.trim_end_matches(|c: char| c.is_ascii_digit());
        AREAS.contains(&area) && DIRECTIONS.contains(&direction) && (1..=2).contains(&(place.len() - direction.len()))
    };
    match name.split('-').collect::<Vec<_>>()[..] {
        [area, place] if is_region(area, place) => Err(Problem::invalid(
            format!("`{name}` is a region, not a zone"),
            format!("write the zone of the reservation, as in {name}-b"),
        )),
        // Zones for accelerators have names such as us-central1-ai1a.
        [area, place, end] if is_region(area, place) && is_label(end) && (end.len() == 1 || end.starts_with("ai")) => {
            Ok(name.to_owned())
        }
        _ => accept(name, false, "a zone", "write one such as us-central1-b; `gcloud compute zones list` has them"),
    }
}

pub fn cpu_machine(name: &str) -> Result<String, Problem> {
    accept(name, is_label(name) && name.contains('-'), "a machine type", "write one such as e2-standard-4")
}

pub fn service_account(name: &str) -> Result<String, Problem> {
    let is_valid = name.split_once('@').is_some_and(|(user, host)| is_host(user) && is_host(host))
        && name.ends_with(".gserviceaccount.com");
    accept(name, is_valid, "a service account", "write its address, as in nodes@PROJECT.iam.gserviceaccount.com")
}
