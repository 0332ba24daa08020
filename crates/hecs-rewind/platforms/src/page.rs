//! What the test page calls in a browser: it saves to both storages, and loads after a reload.

use std::io::Write;

use hecs_rewind::hecs::World;
use hecs_rewind::quick::{Controls, Rewinder};
use hecs_rewind::slots::{IndexedDb, LocalStorage, SlotError, Slots, Status};
use hecs_rewind::{Context, Registry};
use wasm_bindgen::prelude::*;

use crate::Game;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &js_sys::Function, milliseconds: u32);
}

const SLOT: &str = "Ärger/1";

fn both() -> [Slots; 2] {
    [
        Slots::new(IndexedDb::new("check")),
        Slots::new(LocalStorage::new("check")),
    ]
}

/// Lets the page's other tasks run.
async fn next_frame() {
    let timer = js_sys::Promise::new(&mut |wake, _| set_timeout(&wake, 5));
    _ = wasm_bindgen_futures::JsFuture::from(timer).await;
}

/// Asks for a save and a load in one frame, and plays on until both have ended.
async fn save_and_load_at_once(text: String) -> Result<Vec<&'static str>, JsError> {
    let registry = Registry::builder().component::<String>("text").build()?;
    let (mut rewinder, mut world) = (
        Rewinder::new(&registry, LocalStorage::new("quick")),
        World::new(),
    );
    world.spawn((text,));
    let mut controls = Controls {
        rewind: false,
        save: true,
        load: true,
    };
    let mut endings = Vec::new();
    for _ in 0..50 {
        let outcome =
            rewinder.end_frame(&mut world, &Context::new(), std::mem::take(&mut controls))?;
        endings.extend(
            outcome
                .saved
                .map(|saved| saved.map_or("not saved", |()| "saved")),
        );
        endings.extend(
            outcome
                .loaded
                .map(|loaded| loaded.map_or("not loaded", |_| "loaded")),
        );
        next_frame().await;
    }
    Ok(endings)
}

/// A load waits for the save before it, and is dropped if that fails.
async fn check_quick_saves() -> Result<(), JsError> {
    let small = save_and_load_at_once("a".to_owned()).await?;
    let too_large = save_and_load_at_once("a".repeat(12 << 20)).await?;
    if small == ["saved", "loaded"] && too_large == ["not saved"] {
        Ok(())
    } else {
        Err(JsError::new(&format!(
            "quick saves ended as {small:?} and {too_large:?}"
        )))
    }
}

/// Polls as a game loop would, until the next request has ended.
async fn outcome(slots: &mut Slots) -> Status {
    loop {
        match slots.poll() {
            Some(event) if event.status.is_final() => return event.status,
            Some(_) => {}
            None => next_frame().await,
        }
    }
}

fn unexpected(status: Status) -> JsError {
    JsError::new(&format!("unexpected {status:?}"))
}

macro_rules! expect {
    ($slots:ident, $status:pat $(if $guard:expr)? => $value:expr) => {
        match outcome(&mut $slots).await {
            $status $(if $guard)? => $value,
            other => return Err(unexpected(other)),
        }
    };
}

#[wasm_bindgen]
pub async fn before_reload() -> Result<(), JsError> {
    crate::vectors::check().map_err(JsError::new)?;
    check_quick_saves().await?;
    let game = Game::first_visit()?;
    for mut slots in both() {
        for _ in 0..2 {
            let mut save = game.timeline.save()?;
            save.compress(|_| true);
            slots.save(SLOT, save);
        }
        expect!(slots, Status::Saved => ());
        expect!(slots, Status::Saved => ());
    }
    let ([_, mut small], mut large) = (both(), game.timeline.save()?);
    large.section("bulk").write_all(&vec![1; 12 << 20])?;
    small.save(SLOT, large);
    expect!(small, Status::Failed(SlotError::Full(_)) => Ok(()))
}

/// The fingerprint from each storage, one to a line.
#[wasm_bindgen]
pub async fn after_reload() -> Result<String, JsError> {
    let mut lines = String::new();
    for mut slots in both() {
        slots.list();
        expect!(slots, Status::Listed(listed) if listed.len() == 1 && listed[0].name == SLOT => ());
        slots.load_newest();
        let (loaded, mut game) = (
            expect!(slots, Status::Loaded(loaded) if !loaded.is_previous => loaded),
            Game::new()?,
        );
        game.timeline.load(&mut game.world, &loaded.archive)?;
        lines += &(game.fingerprint()? + "\n");
        slots.delete(SLOT);
        slots.load(SLOT);
        expect!(slots, Status::Deleted => ());
        expect!(slots, Status::Failed(SlotError::NoSuchSlot(_)) => ());
    }
    Ok(lines)
}
