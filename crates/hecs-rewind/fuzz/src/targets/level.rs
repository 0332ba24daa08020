//! The demo's level files, which people type: refused with a message, or else playable.

use std::sync::LazyLock;

use rewind_demo::{Game, Input, Level};
use tempfile::NamedTempFile;

use crate::tally::reached;

pub fn seeds() -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../rewind-demo/levels"
    ))
    .unwrap();
    folder
        .map(|file| std::fs::read(file.unwrap().path()).unwrap())
        .collect()
}

pub fn check(input: &[u8]) {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    std::fs::write(&*FILE, input).unwrap();
    match Level::read(FILE.path()) {
        Ok(level) => {
            reached("read");
            let inputs = vec![Input::default(); level.players()];
            Game::new(level).unwrap().play(&inputs).unwrap();
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
}
