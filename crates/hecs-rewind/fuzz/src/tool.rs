//! Runs each command of `rewind-save`, which is a program and so is compiled in from its source.

use std::fmt::Display;
use std::io::{Write, sink};

use hecs_rewind_format::Limits;

use self::source::save::{Done, File};
use self::source::*;
use crate::tally::reached;

#[path = "../../../hecs-rewind-cli/src"]
#[allow(dead_code, unused_imports)]
pub mod source {
    pub mod diff;
    pub mod export;
    pub mod frames;
    pub mod info;
    pub mod json;
    pub mod object;
    pub mod repair;
    pub mod save;
    pub mod tree;
    pub mod typed;
    pub mod verify;
}

fn print(result: Done<impl Display + serde::Serialize>) {
    match result {
        Ok(result) => write!(Vec::new(), "{result}")
            .and_then(|()| json::write(&mut sink(), &result))
            .unwrap(),
        Err(failure) => drop(failure.to_string()),
    }
}

/// `other` is a whole save to compare with.
pub fn run(bytes: &[u8], other: &[u8]) {
    let open = |bytes: &[u8]| File::new(String::new(), bytes.to_vec(), &Limits::default());
    let (Ok(file), Ok(other)) = (open(bytes), open(other)) else {
        return;
    };
    let (Ok(save), Ok(other)) = (file.open(), other.open()) else {
        return;
    };
    print(info::of(&save));
    print(Ok(tree::of(&save)));
    save.entries()
        .step_by(7)
        .for_each(|entry| print(object::find(&save, &entry.path)));
    print(diff::between(&other, &save));
    if let Ok(export) = export::of(&save) {
        json::write(&mut sink(), &export).expect("an export is never half a document");
    }
    if verify::whole(&file).is_ok() {
        reached("verified by the tool");
        for entry in save.entries().step_by(11) {
            if let Ok(removed) = repair::remove::object(&save, &entry.path) {
                drop(open(&removed.bytes).and_then(|file| verify::whole(&file)));
            }
        }
        // Whatever the importer refuses, it must not panic on what the exporter wrote.
        if let Some(json) = lossless(&file) {
            drop(repair::lossless::import("", &json, &Limits::default()));
        }
    }
}

pub fn lossless(file: &File) -> Option<Vec<u8>> {
    let (save, mut json) = (file.open().ok()?, Vec::new());
    json::write_in_lines(&mut json, &repair::lossless::export(&save).ok()?)
        .expect("an export is never half a document");
    Some(json)
}
