//! Runs the commands of `rewind-save` that read or rewrite a save. That is a program, and so is compiled in from its
//! source.
//!
//! The commands get their bytes from memory, and their output is thrown away, so nothing here touches a file.

use std::fmt::Display;
use std::io::{Write, sink};

use hecs_rewind_format::Limits;

use self::source::failure::Result;
use self::source::save::File;
use self::source::*;
use crate::tally::reached;

/// The tool's modules, all but `output`. The fuzzer's `main.rs` imports them at the crate's root, where they expect
/// each other.
#[path = "../../../hecs-rewind-cli/src"]
#[allow(dead_code, unused_imports)]
pub mod source {
    pub mod diff;
    pub mod export;
    pub mod failure;
    pub mod frames;
    pub mod info;
    pub mod input;
    pub mod json;
    pub mod object;
    pub mod repair;
    pub mod save;
    pub mod tree;
    pub mod typed;
    pub mod verify;
}

/// Formats a result as text and as JSON, or formats its error.
fn print(result: Result<impl Display + serde::Serialize>) {
    match result {
        Ok(result) => write!(Vec::new(), "{result}")
            .and_then(|()| json::write(&mut sink(), &result))
            .unwrap(),
        Err(failure) => drop(failure.to_string()),
    }
}

/// Tries the commands on `bytes`, if they open as a save. `other` is a whole save to compare with.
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
    // Showing or removing an object reads whole columns, so only some objects are tried.
    for entry in save.entries().step_by(7) {
        print(object::find(&save, &entry.path));
    }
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

/// What `export --lossless` prints for a file, unless it fails.
pub fn lossless(file: &File) -> Option<Vec<u8>> {
    let save = file.open().ok()?;
    let mut json = Vec::new();
    json::write_in_lines(&mut json, &repair::lossless::export(&save).ok()?)
        .expect("an export is never half a document");
    Some(json)
}
