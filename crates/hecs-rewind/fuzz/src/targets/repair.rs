//! What the repair commands read: JSON that people edit, and saves whose checksums are wrong.

use hecs_rewind::{Archive, Limits};

use crate::repair::lossless;
use crate::save::File;
use crate::tally::reached;
use crate::{tool, verify};

pub fn saves() -> Vec<Vec<u8>> {
    let all = [
        super::load::seeds(),
        super::run::seeds(),
        super::replay::seeds(),
    ];
    all.into_iter()
        .flat_map(|seeds| seeds.into_iter().step_by(super::CIRCUMSTANCES as usize))
        .collect()
}

fn open(bytes: Vec<u8>) -> File {
    File::new(String::new(), bytes, &Limits::default()).unwrap_or_else(|error| panic!("{error}"))
}

pub fn exports() -> Vec<Vec<u8>> {
    let saves = saves().into_iter().chain(super::values::seeds());
    saves
        .filter_map(|save| tool::lossless(&open(save)))
        .collect()
}

/// Whatever is accepted makes a whole save.
pub fn check_import(input: &[u8]) {
    match lossless::import("", input, &Limits::default()) {
        Ok(imported) => {
            reached("imported");
            verify::whole(&open(imported.bytes)).unwrap_or_else(|error| panic!("{error}"));
        }
        Err(error) => drop(error.to_string()),
    }
}

pub fn check_salvage(input: &[u8]) {
    if let Ok(salvaged) = Archive::salvage(input, &Limits::default()) {
        reached("salvaged");
        verify::whole(&open(salvaged)).unwrap_or_else(|error| panic!("{error}"));
    }
}
